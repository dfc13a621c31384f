/* extract ARCHIVE DIR: extracts one archive, and names each member that fails. */
#include <gunrar/gunrar.h>
#include <stdio.h>

static void report(void* user, const gunrar_result* result) {
  gunrar_entry entry = GUNRAR_INIT(gunrar_entry);
  if (result->status != GUNRAR_OK &&
      gunrar_archive_get_entry(user, result->index, &entry) == GUNRAR_OK) {
    fprintf(stderr, "%s: %s\n", entry.name, result->error->message);
  }
}

int main(int argc, char** argv) {
  gunrar_source source = GUNRAR_INIT(gunrar_source);
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  gunrar_archive* archive = NULL;
  gunrar_context* context = NULL;
  gunrar_job* job = NULL;
  if (argc != 3) {
    fprintf(stderr, "usage: extract ARCHIVE DIR\n");
    return 2;
  }

  source.path = argv[1];
  gunrar_status status = gunrar_archive_open(&source, 1, NULL, &archive);
  if (status == GUNRAR_OK) {
    status = gunrar_context_create(NULL, &context);
  }
  if (status == GUNRAR_OK) {
    options.destination = GUNRAR_TO_DIRECTORY;
    options.directory = argv[2];
    options.on_member = report;
    options.user = archive;
    status = gunrar_submit(context, archive, &options, &job);
  }
  if (status == GUNRAR_OK) {
    status = gunrar_job_wait(job, GUNRAR_UNLIMITED);
  }
  if (status != GUNRAR_OK) {
    fprintf(stderr, "%s: %s\n", argv[1], gunrar_last_error()->message);
  }

  gunrar_job_release(job);
  gunrar_context_destroy(context);
  gunrar_archive_close(archive);
  return status == GUNRAR_OK ? 0 : 1;
}
