/* Leaves main with encrypted jobs running. Its exit handler is older than any of libcrypto's, and
 * so runs after them. usage: exit_during_job ARCHIVE */
#include <gunrar/gunrar.h>
#include <stdlib.h>

static gunrar_context* context;

static void destroy_context(void) {
  gunrar_context_destroy(context);
}

int main(int argc, char** argv) {
  gunrar_source source = GUNRAR_INIT(gunrar_source);
  gunrar_open_options options = GUNRAR_INIT(gunrar_open_options);
  gunrar_archive* archive = NULL;
  gunrar_job* first = NULL;
  source.path = argv[argc - 1];
  options.password = "secret";
  if (atexit(destroy_context) != 0 || gunrar_context_create(NULL, &context) != GUNRAR_OK ||
      gunrar_archive_open(&source, 1, &options, &archive) != GUNRAR_OK ||
      gunrar_submit(context, archive, NULL, &first) != GUNRAR_OK) {
    return 1;
  }
  for (int count = 0; count < 4000; ++count) {
    gunrar_submit(context, archive, NULL, NULL);
  }
  return gunrar_job_wait(first, GUNRAR_UNLIMITED);
}
