gunrar_add_layer(engine backend_choice.cpp context.cpp job.cpp job_dispatch.cpp job_planning.cpp
                 limits.cpp references.cpp stream_plan.cpp)
