/* libgunrar: RAR, ZIP, gzip and tar extraction on the GPU and the CPU. C99; needs no CUDA headers.
 *
 * Open an archive, submit a job for it to a context, wait, and read a result per member. Or open a
 * reader on one member, and read it as a file.
 *
 * Rules for the whole interface:
 * - A struct that starts with struct_size may grow at its end. Start each as
 *   `gunrar_x x = GUNRAR_INIT(gunrar_x);`. Zero always means the default, and a null options
 *   pointer means all defaults. Enums and flag sets may gain values.
 * - Every function is thread-safe, except that a handle must not be used once it is released.
 * - Callbacks may run on the library's threads and must return normally. They may query, cancel and
 *   release jobs and query archives, but must not wait for a job, submit without
 *   GUNRAR_JOB_NO_BLOCK, or destroy the context. A query that needs the callback's own answer
 *   fails, as does asking for an encrypted comment from on_password.
 * - The library never prints, prompts or exits, and leaves signals, limits and the calling thread's
 *   CUDA state alone. A context may be destroyed from an exit handler, or not at all.
 * - A callback may block for as long as it likes. It holds up only the jobs that need its answer.
 * - After fork, contexts and archives work in the child, on the CPU. Jobs that were unfinished stay
 *   with the parent, and in the child count as cancelled.
 * - Text is UTF-8 and ends in NUL. Names come from the archive: escape them before display. */
#ifndef GUNRAR_GUNRAR_H
#define GUNRAR_GUNRAR_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this header is C */
#include <stddef.h>
#include <stdint.h>

#define GUNRAR_API __attribute__((visibility("default")))

#ifdef __cplusplus
#define GUNRAR_INIT(type)             \
  [] {                                \
    type value{};                     \
    value.struct_size = sizeof(type); \
    return value;                     \
  }()
extern "C" {
#else
#define GUNRAR_INIT(type) \
  { .struct_size = sizeof(type) }
#endif

/* As a limit or a timeout: none. */
#define GUNRAR_UNLIMITED UINT64_MAX

/* The library's version as "major.minor.patch", in static storage. */
GUNRAR_API const char* gunrar_version(void);

/* ---- Errors ---- */

typedef enum gunrar_status {
  GUNRAR_OK = 0,
  GUNRAR_NOT_RAR = 1, /* nor of any other format that was allowed */
  GUNRAR_TRUNCATED = 2,
  GUNRAR_CORRUPT = 3,
  GUNRAR_CHECKSUM = 4,
  GUNRAR_PASSWORD_NEEDED = 5,
  GUNRAR_WRONG_PASSWORD = 6,
  GUNRAR_MISSING_VOLUME = 7,
  GUNRAR_UNSUPPORTED = 8,
  GUNRAR_UNSAFE_PATH = 9,
  GUNRAR_LIMIT_EXCEEDED = 10,
  GUNRAR_BUFFER_TOO_SMALL = 11,
  GUNRAR_IO = 12,
  GUNRAR_OUT_OF_MEMORY = 13,
  GUNRAR_DEVICE_FAILURE = 14,
  GUNRAR_CANCELLED = 15,
  GUNRAR_INVALID_ARGUMENT = 16,
  GUNRAR_QUEUE_FULL = 17,    /* try again once a job has finished */
  GUNRAR_PENDING = 18,       /* not finished yet */
  GUNRAR_SKIPPED = 19,       /* left out by the overwrite policy or a flag; not a failure */
  GUNRAR_TIMED_OUT = 20,     /* timeout_ms ran out */
  GUNRAR_NOT_FOUND = 21,     /* the archive has no such member */
  GUNRAR_UNVERIFIED = 22,    /* only under GUNRAR_JOB_UNVERIFIED_SEEKS; not a failure */
  GUNRAR_SYSTEM_LIMIT = 23,  /* the system refused a thread; see system_error */
  GUNRAR_INTERNAL_ERROR = 24 /* a fault in gunrar, or an exception that left a callback */
} gunrar_status;

typedef enum gunrar_io_operation {
  GUNRAR_IO_NONE = 0,
  GUNRAR_IO_OPEN = 1,
  GUNRAR_IO_READ = 2,
  GUNRAR_IO_CREATE = 3,
  GUNRAR_IO_WRITE = 4
} gunrar_io_operation;

/* The particulars of a status. Always owned by the library. */
typedef struct gunrar_error {
  gunrar_status status;
  gunrar_io_operation operation; /* what failed, for GUNRAR_IO */
  int system_error;              /* the errno value, or 0. ENOTRECOVERABLE with
                                  * GUNRAR_DEVICE_FAILURE: only a new process can use the GPU */
  const char* message;           /* the cause in words; never null */
  const char* path;              /* the volume or output file at fault; empty if none */
} gunrar_error;

/* A stable identifier such as "wrong_password", and a sentence for people. Static storage. */
GUNRAR_API const char* gunrar_status_name(gunrar_status status);
GUNRAR_API const char* gunrar_status_message(gunrar_status status);

/* Why this thread's latest failed call failed. Valid until its next call into the library. */
GUNRAR_API const gunrar_error* gunrar_last_error(void);

/* ---- Archives ---- */

typedef struct gunrar_archive gunrar_archive;
typedef struct gunrar_context gunrar_context;

/* One archive file or volume. Set exactly one of path, data, read_at and read, or only descriptor.
 * The path is copied; data and user must stay valid until the archive is closed and its jobs have
 * finished. */
typedef struct gunrar_source {
  size_t struct_size;
  const char* path;
  const void* data;
  uint64_t size; /* of data, or of what read_at serves */
  /* Both return the bytes read (fewer than asked is fine), 0 at the end or -1 on failure, with
   * errno as its reason (EIO if that is not set). Calls for
   * one source never overlap, unless parallel_reads allows it. `read_at` is asked for ever larger
   * ranges while reading goes straight on, up to 8 MiB. `read` is for input that cannot seek.
   * Without GUNRAR_OPEN_SEQUENTIAL it is drained when the volume is opened, into memory and past
   * 64 MiB into a nameless file in $TMPDIR. */
  int64_t (*read_at)(void* user, uint64_t offset, void* buffer, size_t size);
  int64_t (*read)(void* user, void* buffer, size_t size);
  void* user;
  uint64_t parallel_reads; /* how many calls of read_at may overlap; default 1, at most 16 count */
  /* The last two are optional, are ignored with a path, and are used only while the source is
   * opened. `descriptor` is that of the file that the bytes come from. Extraction will not replace
   * that file, and a gzip's member gets its mode and time. With no other source, it must be a
   * regular file, all of which is read through a duplicate, as fast as from a path. Its position
   * stays. */
  const int* descriptor;
  const char* name; /* for on_sibling, and to name a gzip's member: "a.csv.gz" gives "a.csv" */
} gunrar_source;

enum {
  /* Read only the given file, even if it belongs to a volume set. */
  GUNRAR_OPEN_SINGLE_VOLUME = 1,
  /* Open each later volume only when extraction reaches it, for sets that are still arriving. The
   * entry count grows meanwhile. */
  GUNRAR_OPEN_VOLUMES_ON_DEMAND = 2,
  /* Read only the first headers now, and the rest while a job decodes. The entry count grows
   * meanwhile, and damage is found only when it is reached. */
  GUNRAR_OPEN_HEADERS_ON_DEMAND = 4,
  /* Decode one `read` source as it arrives, in a few MiB of memory. The entry count grows
   * meanwhile. There is one pass: one job, which is not into memory, or readers in rising order. A
   * member whose bytes have gone by fails with GUNRAR_UNSUPPORTED. Input that starts as a
   * well-known other format is refused at once, without a search for an archive behind it. Other
   * kinds of source ignore this flag. A context whose GPU has started may also keep a large
   * member's packed bytes: up to 256 MiB, and an eighth of its max_memory. */
  GUNRAR_OPEN_SEQUENTIAL = 8,
  /* Call on_password again whenever no password so far fits, until it returns 1. */
  GUNRAR_OPEN_ASK_AGAIN = 16,
  /* If there are .rev files beside a set that is opened by path, check all its volumes, and rebuild
   * the missing and damaged ones as they are read. Not for a single volume or those on demand. */
  GUNRAR_OPEN_RECOVERY_VOLUMES = 32,
  /* Check each volume that has a recovery record, and read it mended. No file is changed. */
  GUNRAR_OPEN_RECOVERY_RECORDS = 64,
  /* List a member whose header has a wrong checksum, if its fields make sense. It is damage still,
   * and any of the fields may be wrong. This implies the next flag. */
  GUNRAR_OPEN_KEEP_BROKEN = 128,
  /* Open what is left of an archive that has a damaged header, is cut short or lacks a volume.
   * gunrar_archive_info.damage then has the first such fault, and every job ends with it. */
  GUNRAR_OPEN_ALLOW_INCOMPLETE = 256,
  /* Go into the archives within the archive, to any depth that the limits allow. They are the
   * members that gunrar_is_archive_name accepts and whose content has an allowed format. Each stays
   * listed, as GUNRAR_ENTRY_OPENED, and its members follow under its name: "in.zip/a.csv". If it is
   * damaged or cannot be opened, a file of its own name follows, which fails with the cause. All
   * headers are read now, so this overrides the flags for input that is still arriving. */
  GUNRAR_OPEN_NESTED = 512,
  /* Read a tar in gzip as under GUNRAR_OPEN_SEQUENTIAL, whatever the source, and keep none of it.
   * Its members have no checksums, so they are verified only once the job has ended well. The job
   * cannot be into a directory. Without this flag, or with a context of GUNRAR_BACKEND_GPU, opening
   * decodes and verifies the whole gzip. */
  GUNRAR_OPEN_STREAM_TAR = 1024
};

typedef enum gunrar_format {
  GUNRAR_FORMAT_RAR14 = 1,
  GUNRAR_FORMAT_RAR4 = 2, /* RAR 1.5 to 4.x */
  GUNRAR_FORMAT_RAR5 = 3, /* RAR 5 and later */
  GUNRAR_FORMAT_ZIP = 4,
  GUNRAR_FORMAT_GZIP = 5, /* an archive of one file, of unknown size */
  GUNRAR_FORMAT_TAR = 6,
  GUNRAR_FORMAT_TAR_GZIP = 7 /* the entries are the tar's, and the volume is the gzip file */
} gunrar_format;

/* For gunrar_open_options.formats. Without GUNRAR_ALLOW_TAR, a tar in gzip is a plain gzip file. */
enum { GUNRAR_ALLOW_RAR = 1, GUNRAR_ALLOW_ZIP = 2, GUNRAR_ALLOW_GZIP = 4, GUNRAR_ALLOW_TAR = 8 };

typedef struct gunrar_open_options {
  size_t struct_size;
  uint32_t flags;       /* GUNRAR_OPEN_* */
  const char* password; /* copied, and wiped when the archive is freed */
  /* Asked when a password is first needed and none was given, perhaps during a job, and only once
   * without GUNRAR_OPEN_ASK_AGAIN. `member` is null for encrypted headers. Write the password to
   * buffer and return 0, or return 1 for none. */
  int (*on_password)(void* user, const char* member, char* buffer, size_t size);
  /* Asked before each volume that was not among the sources; `number` counts from 0. For path
   * sources, source->path holds the expected name. Keep or refill *source and return 0, or return 1
   * if there is no such volume. Without this callback, volumes are found by name. */
  int (*on_volume)(void* user, uint32_t number, gunrar_source* source);
  void* user;
  /* On all levels together; default 16,777,216. With archives within it, the default is at most
   * 2^20 and one for every 4 bytes of the outermost. */
  uint64_t max_members;
  uint64_t max_key_rounds; /* hash rounds for the keys of encrypted headers; default 2^24 */
  uint64_t timeout_ms;     /* for gunrar_archive_open, which then fails; default none */

  /* Further passwords to try, copied and wiped likewise. Each member may have its own. Where there
   * are several, they are tried in parallel, and no byte is delivered before one is found to fit.
   * Passwords are numbered from 1: `password` if it is set, then these, then the answers of
   * on_password. */
  const char* const* passwords;
  uint64_t password_count;
  /* The most that is kept of input that cannot seek. When it is drained, more is an error, and the
   * default is nine tenths of the room in $TMPDIR. Under GUNRAR_OPEN_SEQUENTIAL, that much of its
   * start can be read again, as for a file copy whose source was not selected; default none. */
  uint64_t max_spool_bytes;
  /* The encoding of names that are not Unicode, as iconv calls it, such as "CP932". By default they
   * keep their bytes. */
  const char* charset;
  /* How many threads, the caller's included, may read headers ahead, try passwords, and check or
   * rebuild volumes; default: the cores this process may use. They end before the call that needs
   * them returns. When a job needs such work, its context's threads do it. Those of `context`, if
   * it is set, also read the headers ahead. */
  uint64_t threads;
  /* GUNRAR_ALLOW_*; default all. The content decides a file's format, and its first bytes win. A
   * file of another format fails with GUNRAR_NOT_RAR. */
  uint64_t formats;

  /* Lets a set that is not on disk find its volumes by name, from the `name` of its one source, as
   * a set on disk does from its path. It is asked for each name that a volume may have, in any
   * order and perhaps again. Fill *source and return 0, or return 1 if there is no such file. The
   * names then stand for paths, in errors and in gunrar_archive_volume_path. Not with on_volume. */
  int (*on_sibling)(void* user, const char* name, gunrar_source* source);

  /* The rest concern an archive that lies in another, and so a tar in gzip too. Opening decodes and
   * verifies it once, in a job. Its bytes are kept until it is freed: in memory, while all that the
   * process so keeps is within a quarter of the context's max_memory, and else in a nameless file,
   * within max_spool_bytes or half of the room. What fits in neither is decoded again when it is
   * read. What was encrypted never goes to the file. */
  gunrar_context* context;     /* runs that job; default: one of the archive's own, on the CPU */
  const char* spool_directory; /* for that file; default $TMPDIR */
  uint64_t max_depth;          /* levels below the outermost archive; default 8, at most 256 */
  /* The size of the inner archives and all their members together, and 64 KiB for each archive. The
   * default is 4 GiB, and 1,100 times the outermost archive's size. */
  uint64_t max_nested_bytes;
  uint64_t max_dictionary; /* as for a job */
  /* Called on the opening thread every few milliseconds while such archives are opened, with the
   * bytes that have been decoded for that so far. Return 1 to fail with GUNRAR_CANCELLED, else 0.
   */
  int (*on_progress)(void* user, uint64_t bytes);
} gunrar_open_options;

/* Reads the headers. It decodes nothing, unless they lie within another archive. Give one source,
 * which may be any volume of a set, or all the volumes in any order. It fails if the listing is
 * known to be incomplete, unless GUNRAR_OPEN_ALLOW_INCOMPLETE is set. On failure *archive is null.
 * A failed read is never taken for damage: it fails the call. */
GUNRAR_API gunrar_status gunrar_archive_open(const gunrar_source* sources, size_t source_count,
                                             const gunrar_open_options* options,
                                             gunrar_archive** archive);

/* The same for the archive that is a member of `outer`, whatever its name. If it is a volume, the
 * others are found by name among the members. The new archive keeps `outer` alive. It counts
 * against the limits of the outermost archive, not against those in `options`. */
GUNRAR_API gunrar_status gunrar_archive_open_member(gunrar_archive* outer, uint64_t index,
                                                    const gunrar_open_options* options,
                                                    gunrar_archive** archive);

/* Whether a file's name ends as those of archives and their volumes do, in any letter case: .rar,
 * .r00 to .z99, .001 and so on, .zip, .gz, .tgz and .tar. Documents that are ZIP files inside, such
 * as .docx and .jar, are not among them. */
GUNRAR_API int gunrar_is_archive_name(const char* name);

/* Gives up the handle; the archive is freed once its jobs are too. Null is ignored. */
GUNRAR_API void gunrar_archive_close(gunrar_archive* archive);

enum {
  GUNRAR_ARCHIVE_SOLID = 1,
  GUNRAR_ARCHIVE_VOLUME = 2,
  GUNRAR_ARCHIVE_ENCRYPTED_HEADERS = 4,
  GUNRAR_ARCHIVE_SELF_EXTRACTING = 8, /* also if an opened inner archive is */
  GUNRAR_ARCHIVE_LOCKED = 16,
  GUNRAR_ARCHIVE_RECOVERY_RECORD = 32,
  GUNRAR_ARCHIVE_CONTINUES = 64, /* a later volume or header exists and has not been read */
  /* More than zeros follows the end of a volume or of an opened inner archive, such as a second
   * archive. It is not looked for in sequential input. */
  GUNRAR_ARCHIVE_TRAILING_BYTES = 128
};

/* Pointers in this struct and in gunrar_entry live as long as the archive. */
typedef struct gunrar_archive_info {
  size_t struct_size;
  gunrar_format format;
  uint32_t flags; /* GUNRAR_ARCHIVE_* */
  uint64_t entry_count;
  uint32_t volume_count;        /* volumes opened */
  uint32_t first_volume_number; /* place in its set of the first of them, from 0 */
  const gunrar_error* damage;   /* the first fault in the headers or volumes; null if none */
  uint32_t password_number;     /* which one opened the headers; 0 if they are not encrypted */
  /* Under GUNRAR_OPEN_RECOVERY_VOLUMES: the sound .rev files, and the volumes that were missing or
   * damaged. If there are more of the second than of the first, none is rebuilt. */
  uint32_t recovery_volume_count, lost_volume_count;
} gunrar_archive_info;

GUNRAR_API gunrar_status gunrar_archive_get_info(const gunrar_archive* archive,
                                                 gunrar_archive_info* info);

/* The path of an opened volume; empty if it is no file, null if index >= volume_count. */
GUNRAR_API const char* gunrar_archive_volume_path(const gunrar_archive* archive, uint32_t index);

typedef struct gunrar_volume_info {
  size_t struct_size;
  uint64_t size;
  /* What the recovery data showed to be wrong, in whole sectors or volumes, and how much of that it
   * put right. */
  uint64_t damaged_bytes, mended_bytes;
  uint32_t flags;        /* GUNRAR_VOLUME_* */
  uint32_t header_count; /* sound ones of every kind; 0 until the last has been read */
} gunrar_volume_info;

enum {
  GUNRAR_VOLUME_CHECKED = 1, /* against its recovery record */
  GUNRAR_VOLUME_REBUILT = 2  /* from .rev files */
};

GUNRAR_API gunrar_status gunrar_archive_get_volume(const gunrar_archive* archive, uint32_t index,
                                                   gunrar_volume_info* info);

/* Fills the buffer with a volume's own bytes, as mended or rebuilt. They must end within its size.
 */
GUNRAR_API gunrar_status gunrar_archive_read_volume(const gunrar_archive* archive, uint32_t index,
                                                    uint64_t offset, void* buffer, size_t size);

/* Sets *comment to the archive's comment, or to "" if there is none or it cannot be read. */
GUNRAR_API gunrar_status gunrar_archive_get_comment(const gunrar_archive* archive,
                                                    const char** comment);

typedef enum gunrar_entry_type {
  GUNRAR_ENTRY_FILE = 0,
  GUNRAR_ENTRY_DIRECTORY = 1,
  GUNRAR_ENTRY_SYMLINK = 2,
  GUNRAR_ENTRY_HARD_LINK = 3, /* outside a directory, these two yield their target's bytes */
  GUNRAR_ENTRY_FILE_COPY = 4
} gunrar_entry_type;

enum {
  GUNRAR_ENTRY_ENCRYPTED = 1,
  GUNRAR_ENTRY_SOLID = 2,
  GUNRAR_ENTRY_SIZE_UNKNOWN = 4,
  GUNRAR_ENTRY_SPLIT_BEFORE = 8, /* starts in a volume that was not opened */
  GUNRAR_ENTRY_SPLIT_AFTER = 16, /* ends in one */
  GUNRAR_ENTRY_UNIX_ATTRIBUTES = 32,
  GUNRAR_ENTRY_HAS_CRC32 = 64,
  GUNRAR_ENTRY_HAS_BLAKE2 = 128,
  GUNRAR_ENTRY_KEYED_CHECKSUM = 256, /* the checksum depends on the password */
  GUNRAR_ENTRY_HAS_MODIFIED = 512,
  GUNRAR_ENTRY_HAS_CREATED = 1024,
  GUNRAR_ENTRY_HAS_ACCESSED = 2048,
  GUNRAR_ENTRY_HAS_USER_ID = 4096,
  GUNRAR_ENTRY_HAS_GROUP_ID = 8192,
  /* An archive or volume that GUNRAR_OPEN_NESTED has gone into. A job takes it only if `members`
   * names it. */
  GUNRAR_ENTRY_OPENED = 16384,
  /* A checksum that the entry does not show verifies it: a gzip's, that of WinZip's AES, or that of
   * a member in which its tar lies. With none of the three, damage to a file goes unnoticed. */
  GUNRAR_ENTRY_HAS_OTHER_CHECKSUM = 32768
};

typedef struct gunrar_time {
  int64_t seconds; /* since 1970-01-01 UTC */
  uint32_t nanoseconds;
} gunrar_time;

typedef struct gunrar_entry {
  size_t struct_size;
  uint64_t index;
  const char* name;        /* '/' separates folders; may be an unsafe path or invalid UTF-8 */
  const char* link_target; /* empty unless a link or a copy */
  gunrar_entry_type type;
  uint32_t flags; /* GUNRAR_ENTRY_* */
  uint64_t size;  /* bytes that a buffer or callback receives; 0 if unknown */
  uint64_t packed_size;
  uint64_t dictionary_size;
  uint64_t file_version; /* nonzero for an older version of a file */
  uint64_t attributes;   /* st_mode with GUNRAR_ENTRY_UNIX_ATTRIBUTES, else Windows attributes */
  gunrar_time modified, created, accessed;
  uint32_t first_volume, last_volume; /* indices for gunrar_archive_volume_path */
  uint32_t codec_version;             /* of RAR: 13, 15, 20, 26, 29, 50 or 70 */
  uint32_t level;                     /* 0 (stored) to 5 */
  uint32_t crc32;
  uint8_t blake2[32];
  const char* host_system; /* "Windows", "Unix", "DOS", ... */
  const char* user_name;   /* of the owner; these two are empty if the archive has none */
  const char* group_name;
  uint32_t user_id, group_id;
  /* `size` if that is known. Otherwise a guess, which may be too small or too large, or 0. */
  uint64_t size_hint;
  /* "stored", "rar", "deflate", "deflate64", or the name of one that is not supported. */
  const char* method;
  /* Why it cannot be extracted, if the headers show that: an unsupported method or kind of file, a
   * lost first part, or an inner archive that cannot be opened. Otherwise null. */
  const gunrar_error* fault;
} gunrar_entry;

GUNRAR_API gunrar_status gunrar_archive_get_entry(const gunrar_archive* archive, uint64_t index,
                                                  gunrar_entry* entry);

/* Fills an array with up to `capacity` entries from index `first` on, and sets *count to how many.
 * Only entries[0] needs its struct_size. Where headers or volumes come on demand, it reads on as
 * far as it must, so a count below the capacity means the end of the archive. */
GUNRAR_API gunrar_status gunrar_archive_get_entries(gunrar_archive* archive, uint64_t first,
                                                    gunrar_entry* entries, size_t capacity,
                                                    size_t* count);

/* Sets *index to the last entry so far that has exactly this name and is no older file version. If
 * there is none, it returns the archive's damage, which may have lost the member, or else
 * GUNRAR_NOT_FOUND. The first call builds a hash table. */
GUNRAR_API gunrar_status gunrar_archive_find(const gunrar_archive* archive, const char* name,
                                             uint64_t* index);

/* ---- Contexts ---- */

typedef enum gunrar_backend {
  /* Whichever should be faster; work that the GPU cannot do or fails at moves to the CPU. */
  GUNRAR_BACKEND_AUTO = 0,
  GUNRAR_BACKEND_CPU = 1,
  /* Compressed members decode on the GPU or fail. Stored members need no decoding. A hard link
   * or file copy that cannot be duplicated from the output is decoded on the CPU. */
  GUNRAR_BACKEND_GPU = 2
} gunrar_backend;

typedef struct gunrar_context_options {
  size_t struct_size;
  gunrar_backend backend;
  int32_t device;    /* CUDA device number */
  uint32_t threads;  /* CPU workers; default: the cores this process may use, within its
                      * cgroup's CPU quota. Fewer run if RLIMIT_NOFILE is too low for them */
  uint32_t max_jobs; /* unfinished jobs before gunrar_submit pushes back; default 4096 */
  /* Budgets in bytes. They are ceilings: the workspace and the pinned memory are taken when the
   * GPU starts, and less of them if less is free. A dictionary is taken as work needs it. */
  uint64_t device_workspace;  /* default 2 GiB; at least 256 MiB */
  uint64_t device_dictionary; /* beside the workspace; default 4 GiB */
  uint64_t pinned_memory;     /* default 256 MiB; at least 64 MiB */
  /* For windows, PPMd models and queued output. Under it fewer streams run at once, and a member
   * that would not fit alone fails with GUNRAR_LIMIT_EXCEEDED. At least 16 MiB. The default is half
   * of what the process may use, and under it a larger stream runs alone. Paused jobs give their
   * windows up to a job that waits. That job fails with GUNRAR_LIMIT_EXCEEDED only if the memory is
   * held for input from callbacks that has not moved for ten seconds. */
  uint64_t max_memory;
} gunrar_context_options;

/* A context owns the threads, the device and its buffers. Keep one for the life of the process.
 * CUDA starts here under GUNRAR_BACKEND_GPU, which fails without a usable GPU; under AUTO it starts
 * with the first work that repays it. On failure *context is null. */
GUNRAR_API gunrar_status gunrar_context_create(const gunrar_context_options* options,
                                               gunrar_context** context);

/* Starts the GPU now, so that under AUTO no job has to repay that alone. It waits, and fails if
 * there is no usable GPU or the backend is GUNRAR_BACKEND_CPU. The context works in either case. */
GUNRAR_API gunrar_status gunrar_context_start_gpu(gunrar_context* context);

/* Cancels the unfinished jobs and waits for them, and for the calls of gunrar_submit that are under
 * way; one that is waiting for room fails with GUNRAR_CANCELLED. Job handles stay valid. So do
 * readers, and the threads and memory go with the last of them. Null is ignored. */
GUNRAR_API void gunrar_context_destroy(gunrar_context* context);

typedef struct gunrar_context_stats {
  size_t struct_size;
  uint64_t jobs_queued; /* submitted, and with nothing read or decoded yet */
  uint64_t jobs_running, jobs_finished;
  uint64_t memory_bytes, max_memory;           /* in use, of the budget */
  uint64_t gpu_bytes, cpu_bytes, stored_bytes; /* produced so far, by jobs and readers */
  uint64_t fallbacks;                          /* jobs that have a gunrar_job_stats.fallback */
} gunrar_context_stats;

/* A forked child counts from zero. */
GUNRAR_API gunrar_status gunrar_context_get_stats(gunrar_context* context,
                                                  gunrar_context_stats* stats);

typedef struct gunrar_device_info {
  size_t struct_size;
  char name[256];
  uint64_t memory_bytes;
  uint32_t compute_capability; /* 90 for 9.0 */
} gunrar_device_info;

/* Describes a CUDA device, which starts the driver. GUNRAR_INVALID_ARGUMENT: past the last device.
 * GUNRAR_DEVICE_FAILURE: it cannot be used, and gunrar_last_error says why and what to do. */
GUNRAR_API gunrar_status gunrar_get_device_info(int32_t device, gunrar_device_info* info);

typedef struct gunrar_buffer {
  void* data;
  uint64_t size;
} gunrar_buffer;

/* Zeroed memory of a CUDA device, aligned to 256, for a program that has no CUDA runtime of its
 * own. On failure *memory is null. Freeing waits for all that is queued on the device; null is
 * ignored. */
GUNRAR_API gunrar_status gunrar_device_allocate(int32_t device, uint64_t size, void** memory);
GUNRAR_API void gunrar_device_free(int32_t device, void* memory);

/* Frees such memory without waiting. gunrar_device_allocate gives it out again once all the work
 * that is queued on the device now, on any stream, has finished. Up to 1/32 of the device's memory
 * is kept like that, until an allocation here finds no other room. Beyond that share, and with a
 * driver from before CUDA 12.5, it waits as gunrar_device_free does. As with that call, no stream
 * of the device may be being captured. */
GUNRAR_API void gunrar_device_recycle(int32_t device, void* memory);

/* As a job's cuda_stream: no queued work uses the buffers, so the job waits for none. */
#define GUNRAR_NO_STREAM ((void*)-1) /* NOLINT(performance-no-int-to-ptr) */

/* Fills ranges of a device's memory with zeros, such as the places of members that have failed. It
 * returns when they are written, and waits for none of the caller's streams. */
GUNRAR_API gunrar_status gunrar_device_zero(int32_t device, const gunrar_buffer* ranges,
                                            size_t range_count);

/* ---- Jobs ---- */

typedef struct gunrar_job gunrar_job;

typedef enum gunrar_destination {
  GUNRAR_TO_NOTHING = 0, /* decode and verify only */
  /* Nothing outside the directory is touched. A file gets its name only after it is verified. */
  GUNRAR_TO_DIRECTORY = 1,
  /* A failed member's part of a buffer holds an unspecified mix of its old and unverified bytes.
   * No byte outside the members' own parts is written. */
  GUNRAR_TO_HOST_MEMORY = 2,
  /* The same, in memory of the context's device, at any alignment. Writes follow the work that was
   * queued on cuda_stream before gunrar_submit, and are complete when the job is. */
  GUNRAR_TO_DEVICE_MEMORY = 3,
  /* on_data gets the bytes in archive order. They are verified only once on_member says so. */
  GUNRAR_TO_CALLBACK = 4,
  /* The same bytes, but the caller fetches them with gunrar_job_next_event. While it does not, the
   * job pauses, and holds no thread. Releasing the job cancels it. */
  GUNRAR_TO_EVENTS = 5
} gunrar_destination;

typedef enum gunrar_overwrite {
  GUNRAR_OVERWRITE_REPLACE = 0, /* never the archive: such a member gets GUNRAR_UNSAFE_PATH */
  GUNRAR_OVERWRITE_SKIP = 1,
  GUNRAR_OVERWRITE_RENAME = 2 /* a.txt becomes a(1).txt */
} gunrar_overwrite;

enum {
  /* Return GUNRAR_QUEUE_FULL instead of waiting for room, and leave on_select and any planning that
   * takes time to the library's threads. Only buffers in memory are still laid out in the call. */
  GUNRAR_JOB_NO_BLOCK = 1,
  /* `members` may be in any order, with repeats, unless there is an on_select. Buffers, offsets and
   * the positions of results follow the list; callbacks and events still come in archive order.
   * Repeats are decoded on the CPU. So is a small selection from a solid archive, unless the
   * backend is GUNRAR_BACKEND_GPU: it shares what readers keep, so that it need not start anew. */
  GUNRAR_JOB_RANDOM_ACCESS = 128,
  /* The rest concern directories. */
  GUNRAR_JOB_KEEP_BROKEN = 2, /* keep what was decoded of a damaged member */
  GUNRAR_JOB_SKIP_SYMLINKS = 4,
  GUNRAR_JOB_IGNORE_ATTRIBUTES = 8,
  GUNRAR_JOB_KEEP_SETUID = 16, /* also setgid */
  GUNRAR_JOB_IGNORE_MODIFIED = 32,
  GUNRAR_JOB_RESTORE_ACCESSED = 64,
  GUNRAR_JOB_RESTORE_OWNERS = 256,
  /* Make symlinks wherever they lead. Still nothing is extracted through one. */
  GUNRAR_JOB_UNSAFE_SYMLINKS = 512,
  /* For a reader: give bytes after a seek without first verifying the whole member, as for a few
   * ranges of a large remote one. A read that reaches the end may then give GUNRAR_UNVERIFIED. */
  GUNRAR_JOB_UNVERIFIED_SEEKS = 1024,
  /* For memory: a member of unknown size gets size_hint bytes of `packed`. If it outgrows its
   * buffer it still ends as GUNRAR_BUFFER_TOO_SMALL, but the job keeps the rest in memory of the
   * same kind until it is released, for gunrar_job_copy_member. Only the job's limits bound that.
   */
  GUNRAR_JOB_KEEP_OVERFLOW = 2048
};

/* Pointers in this struct live as long as the job's handle. */
typedef struct gunrar_result {
  size_t struct_size;
  uint64_t index; /* of the entry */
  gunrar_status status;
  const gunrar_error* error; /* null if status is GUNRAR_OK */
  uint64_t size;             /* bytes produced; for GUNRAR_BUFFER_TOO_SMALL, bytes needed */
  const char* path;          /* where it went, relative to the directory; else empty */
  uint64_t password_number;  /* which one fitted, if the member is encrypted and verified; else 0 */
} gunrar_result;

/* The struct, `directory`, `members` and `buffers` are copied by gunrar_submit. The memory to be
 * written and `user` must stay valid until the job has finished. */
typedef struct gunrar_job_options {
  size_t struct_size;
  gunrar_destination destination;
  uint32_t flags; /* GUNRAR_JOB_* */

  /* The selection: entry indices in rising order, or null for all. A solid stream is read once.
   * With null members and no on_select, a directory gets no older file versions. */
  const uint64_t* members;
  uint64_t member_count;
  /* Narrows the selection: called in archive order, before the member is decoded. Return 0 to take
   * it or 1 to leave it out. Setting *path (copied on return) renames it within the directory. */
  int (*on_select)(void* user, const gunrar_entry* entry, const char** path);

  const char* directory; /* created if absent */
  gunrar_overwrite overwrite;

  /* Memory: either `buffers`, one for each selected member, or `packed`, filled end to end. If
   * `offsets` is set, gunrar_submit writes there where each member starts in `packed`, then the
   * total size needed: one value more than there are members. It is host memory. If opening
   * volumes on demand brings more members than gunrar_archive_get_info last counted, gunrar_submit
   * writes none and fails with GUNRAR_INVALID_ARGUMENT: count again, and submit again. */
  const gunrar_buffer* buffers;
  uint64_t buffer_count;
  gunrar_buffer packed;
  uint64_t* offsets;
  void* cuda_stream; /* a cudaStream_t that is not being captured; null is the default stream */

  /* on_data and on_member run in archive order and never overlap for one job. A nonzero return
   * from on_data cancels the job. on_done runs last, once, before gunrar_job_wait returns. */
  int (*on_data)(void* user, uint64_t index, const void* data, size_t size);
  void (*on_member)(void* user, const gunrar_result* result);
  void (*on_done)(void* user, gunrar_job* job, gunrar_status status);
  void* user;

  /* Limits. What would pass one fails with GUNRAR_LIMIT_EXCEEDED. */
  uint64_t max_output_bytes;    /* decoded by the job, skipped solid members too; default none */
  uint64_t max_members;         /* selected; default none */
  uint64_t max_dictionary;      /* default 4 GiB */
  uint64_t max_expansion_ratio; /* decoded bytes per byte of archive; default none */
  uint64_t max_key_rounds;      /* hash rounds for one key, and for what all of the
                                 * archive's keys take beyond 2^16 each; default 2^24 */

  /* A hint for GUNRAR_BACKEND_AUTO: the total size of the archives that will be submitted straight
   * after this one. Together they may repay starting CUDA where none would alone. */
  uint64_t following_bytes;

  /* Decides for one member in place of `overwrite`. It is called in archive order, at the moment a
   * verified member proves unable to take `path`, so it also sees a file that appeared during the
   * job, and one that the filesystem knows by another spelling. */
  gunrar_overwrite (*on_exists)(void* user, const gunrar_entry* entry, const char* path);

  /* How long the job may take, not counting its waits behind other jobs: for room in the queue, for
   * threads, memory or the GPU. Members unfinished by then end as GUNRAR_TIMED_OUT. Default none.
   */
  uint64_t timeout_ms;
  /* Jobs of one priority take turns. One of a higher priority goes first whenever it can. */
  int64_t priority;
  /* Each member starts at a multiple of this in `packed`. The gaps are not written. Default 1. */
  uint64_t packed_alignment;
} gunrar_job_options;

/* Queues an extraction, waiting while the queue is full. Jobs from all threads share the device's
 * launches, and one never affects another. On failure there is no job, *job is null and on_done is
 * not called. `job` may be null if on_done does all that is needed. */
GUNRAR_API gunrar_status gunrar_submit(gunrar_context* context, gunrar_archive* archive,
                                       const gunrar_job_options* options, gunrar_job** job);

/* Returns GUNRAR_PENDING after timeout_ms (0 polls). A finished job gives GUNRAR_OK, or else its
 * first failure: that of a member, of the archive's headers, or of the destination. */
GUNRAR_API gunrar_status gunrar_job_wait(gunrar_job* job, uint64_t timeout_ms);

/* Asks the job to stop and returns at once. Unfinished members end as GUNRAR_CANCELLED, within
 * milliseconds unless one of the job's or its archive's callbacks is still running. */
GUNRAR_API void gunrar_job_cancel(gunrar_job* job);

/* Gives up the handle. An unfinished job runs on. Null is ignored. */
GUNRAR_API void gunrar_job_release(gunrar_job* job);

typedef struct gunrar_job_stats {
  size_t struct_size;
  uint64_t members_total, members_done, members_failed;
  uint64_t bytes_total, bytes_done;            /* to be decoded, skipped solid members too */
  uint64_t gpu_bytes, cpu_bytes, stored_bytes; /* bytes_done by who produced them */
  /* Why work that suited the GPU went to the CPU under AUTO; null if none did. */
  const gunrar_error* fallback;
  /* Nanoseconds. Stages overlap and are summed over threads; a shared wave counts by share. */
  uint64_t elapsed_ns, read_ns, decode_ns, resolve_ns, filter_ns, checksum_ns, deliver_ns;
} gunrar_job_stats;

/* Progress so far, or the final figures. */
GUNRAR_API gunrar_status gunrar_job_get_stats(const gunrar_job* job, gunrar_job_stats* stats);

/* The result of the selected member at `position`, counted from 0 in archive order.
 * Returns GUNRAR_PENDING until position < members_done. */
GUNRAR_API gunrar_status gunrar_job_get_result(const gunrar_job* job, uint64_t position,
                                               gunrar_result* result);

/* Fills an array with up to `capacity` results from position `first` on, as far as they are ready,
 * and sets *count to how many. Only results[0] needs its struct_size. */
GUNRAR_API gunrar_status gunrar_job_get_results(const gunrar_job* job, uint64_t first,
                                                gunrar_result* results, size_t capacity,
                                                size_t* count);

/* For a finished job into memory: copies all of the member at `position` to `to`, which is memory
 * of the same kind and has room for gunrar_result.size. The member has succeeded, or has ended as
 * GUNRAR_BUFFER_TOO_SMALL under GUNRAR_JOB_KEEP_OVERFLOW with an unknown size. Its first buffer
 * must be valid and unchanged, and must not overlap `to`. The copy is complete on return, and waits
 * for none of the caller's streams. */
GUNRAR_API gunrar_status gunrar_job_copy_member(const gunrar_job* job, uint64_t position,
                                                gunrar_buffer to);

/* ---- Event loops ---- */

typedef enum gunrar_event_type {
  GUNRAR_EVENT_MEMBER_START = 1,
  GUNRAR_EVENT_DATA = 2,
  GUNRAR_EVENT_MEMBER_END = 3, /* only now is it known whether its bytes were right */
  GUNRAR_EVENT_DONE = 4        /* the job has finished; every later call gives this again */
} gunrar_event_type;

typedef struct gunrar_event {
  size_t struct_size;
  gunrar_event_type type;
  gunrar_status status;      /* at the end of a member or of the job */
  const gunrar_error* error; /* null if status is GUNRAR_OK; lives as long as the job's handle */
  uint64_t index;            /* of the entry */
  const void* data;          /* valid until the job's next event is asked for, or its release */
  size_t size;
} gunrar_event;

/* Takes the next event of a job with GUNRAR_TO_EVENTS: for each selected member its start, any data
 * and its end. Any other job has only GUNRAR_EVENT_DONE. Returns GUNRAR_PENDING after timeout_ms (0
 * polls). */
GUNRAR_API gunrar_status gunrar_job_next_event(gunrar_job* job, uint64_t timeout_ms,
                                               gunrar_event* event);

/* Sets *descriptor to one for poll, which is readable whenever the job has an event. It stays so
 * until gunrar_job_next_event returns GUNRAR_PENDING. Once it shows that the job has finished,
 * gunrar_job_wait says so too. It belongs to the job and closes on release: do not read it. */
GUNRAR_API gunrar_status gunrar_job_get_descriptor(gunrar_job* job, int* descriptor);

/* ---- Readers ---- */

typedef struct gunrar_reader gunrar_reader;

/* Opens a member for reading as a file, and checks its password. Of `options`, only the limits
 * count, for each pass over the member, timeout_ms, for each call, and GUNRAR_JOB_UNVERIFIED_SEEKS.
 * An index past the last entry gives the archive's damage, or else GUNRAR_NOT_FOUND. On failure
 * *reader is null.
 *
 * A reader begins on the CPU whatever the backend: on the calling thread, helped by the context's.
 * In a large member, a job of the context may then decode ahead of it until it is closed: on the
 * GPU if that has started. If the GPU fails, the reader goes on on the CPU.
 *
 * Any number may be open, each for one thread at a time. Within its memory budget the context keeps
 * the solid state of a reader for a later member, and once a solid archive is read out of order,
 * the members that have been decoded. They go when the archive is freed. */
GUNRAR_API gunrar_status gunrar_reader_open(gunrar_context* context, gunrar_archive* archive,
                                            uint64_t index, const gunrar_job_options* options,
                                            gunrar_reader** reader);

/* Fills the buffer unless the member ends or fails first, and always sets *count. The call that
 * reaches the end of the member, and each after it, gives the verdict on all the bytes that the
 * reader has given. After a failure that is not the archive's, such as GUNRAR_TIMED_OUT or
 * GUNRAR_IO, the reader can try again. */
GUNRAR_API gunrar_status gunrar_reader_read(gunrar_reader* reader, void* buffer, size_t size,
                                            size_t* count);

/* Sets where the next read starts, and reads nothing. If that is a new place, the read first goes
 * through the rest of the member to verify it, unless a reader of this context has done so, and
 * from then on gives only verified bytes. A stored member then costs only the 64 KiB ranges that
 * are read. A compressed one has an index, which the context's readers share within its memory
 * budget. Where that has a gap, decoding starts before it, at worst at the member's start. */
GUNRAR_API gunrar_status gunrar_reader_seek(gunrar_reader* reader, uint64_t offset);

/* Null is ignored. */
GUNRAR_API void gunrar_reader_close(gunrar_reader* reader);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif /* GUNRAR_GUNRAR_H */
