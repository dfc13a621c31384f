/* cat_member ARCHIVE NAME: writes one member to standard output, as it is decoded. */
#include <gunrar/gunrar.h>
#include <stdio.h>

int main(int argc, char** argv) {
  static char buffer[65536];
  gunrar_source source = GUNRAR_INIT(gunrar_source);
  gunrar_context* context = NULL;
  gunrar_archive* archive = NULL;
  gunrar_reader* reader = NULL;
  uint64_t index = 0;
  if (argc != 3) {
    fprintf(stderr, "usage: cat_member ARCHIVE NAME\n");
    return 2;
  }
  source.path = argv[1];
  int failed = gunrar_context_create(NULL, &context) ||
               gunrar_archive_open(&source, 1, NULL, &archive) ||
               gunrar_archive_find(archive, argv[2], &index) ||
               gunrar_reader_open(context, archive, index, NULL, &reader);
  /* The read that reaches the end also says whether the member was sound. */
  for (size_t count = sizeof buffer; !failed && count == sizeof buffer;) {
    failed = gunrar_reader_read(reader, buffer, sizeof buffer, &count) != GUNRAR_OK;
    fwrite(buffer, 1, count, stdout);
  }
  if (failed) {
    fprintf(stderr, "%s\n", gunrar_last_error()->message);
  }
  gunrar_reader_close(reader);
  gunrar_archive_close(archive);
  gunrar_context_destroy(context);
  return failed || fflush(stdout) != 0 || ferror(stdout);
}
