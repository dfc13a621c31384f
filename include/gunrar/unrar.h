/* libunrar from gunrar: the interface of UnRAR's library, version 8, for programs that use that.
 * New programs should use gunrar.h. docs/libunrar.md says how to opt in, and what differs.
 *
 * Open an archive; read a header and then process or skip its member, until ERAR_END_ARCHIVE;
 * close it. A handle is for one thread at a time, and callbacks run on that thread. */
#ifndef GUNRAR_UNRAR_H
#define GUNRAR_UNRAR_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C, and the names are given */
#include <stdint.h>
#include <wchar.h>

#define UNRAR_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

enum { RAR_DLL_VERSION = 8 };

enum {
  ERAR_SUCCESS = 0,
  ERAR_END_ARCHIVE = 10,
  ERAR_NO_MEMORY,
  ERAR_BAD_DATA,
  ERAR_BAD_ARCHIVE,
  ERAR_UNKNOWN_FORMAT,
  ERAR_EOPEN,
  ERAR_ECREATE,
  ERAR_ECLOSE,
  ERAR_EREAD,
  ERAR_EWRITE,
  ERAR_SMALL_BUF,
  ERAR_UNKNOWN,
  ERAR_MISSING_PASSWORD,
  ERAR_EREFERENCE,
  ERAR_BAD_PASSWORD,
  ERAR_LARGE_DICT
};

/* The last mode lists each volume's part of a split member. */
enum { RAR_OM_LIST, RAR_OM_EXTRACT, RAR_OM_LIST_INCSPLIT };
enum { RAR_SKIP, RAR_TEST, RAR_EXTRACT };
enum { RAR_HASH_NONE, RAR_HASH_CRC32, RAR_HASH_BLAKE2 };

/* A callback's message, and then its two parameters. It returns -1 to give up.
 * - A volume: its path, which may be changed if it is missing; RAR_VOL_ASK or RAR_VOL_NOTIFY.
 * - Data: its address and size.
 * - A password: a buffer, and its size in characters. */
enum { UCM_CHANGEVOLUME, UCM_PROCESSDATA, UCM_NEEDPASSWORD, UCM_CHANGEVOLUMEW, UCM_NEEDPASSWORDW };
enum { RAR_VOL_ASK, RAR_VOL_NOTIFY };
typedef int (*UNRARCALLBACK)(unsigned message, intptr_t user, intptr_t first, intptr_t second);
/* These older ones return 0 to give up. */
typedef int (*CHANGEVOLPROC)(char* path, int mode);
typedef int (*PROCESSDATAPROC)(unsigned char* data, int size);

enum {
  RHDF_SPLITBEFORE = 0x01,
  RHDF_SPLITAFTER = 0x02,
  RHDF_ENCRYPTED = 0x04,
  RHDF_SOLID = 0x10,
  RHDF_DIRECTORY = 0x20
};

enum {
  ROADF_VOLUME = 0x001,
  ROADF_COMMENT = 0x002,
  ROADF_LOCK = 0x004,
  ROADF_SOLID = 0x008,
  ROADF_NEWNUMBERING = 0x010,
  ROADF_SIGNED = 0x020,
  ROADF_RECOVERY = 0x040,
  ROADF_ENCHEADERS = 0x080,
  ROADF_FIRSTVOLUME = 0x100
};

enum { ROADOF_KEEPBROKEN = 1 };

#pragma pack(push, 1)

/* A comment's buffer and its size are the caller's. CmtState becomes 0 for no comment, 1 for a
 * whole one, or an error. */
struct RAROpenArchiveData {
  char* ArcName;
  unsigned OpenMode, OpenResult;
  char* CmtBuf;
  unsigned CmtBufSize, CmtSize, CmtState;
};

struct RAROpenArchiveDataEx {
  char* ArcName;
  wchar_t* ArcNameW;
  unsigned OpenMode, OpenResult;
  char* CmtBuf;
  unsigned CmtBufSize, CmtSize, CmtState;
  unsigned Flags; /* ROADF_* */
  UNRARCALLBACK Callback;
  intptr_t UserData;
  unsigned OpFlags; /* ROADOF_* */
  wchar_t* CmtBufW;
  unsigned Reserved[25];
};

/* Members have no comments, so nothing is written through CmtBuf. */
struct RARHeaderData {
  char ArcName[260], FileName[260];
  unsigned Flags; /* RHDF_* */
  unsigned PackSize, UnpSize, HostOS, FileCRC;
  unsigned FileTime; /* as DOS has it */
  unsigned UnpVer, Method, FileAttr;
  char* CmtBuf;
  unsigned CmtBufSize, CmtSize, CmtState;
};

struct RARHeaderDataEx {
  char ArcName[1024];
  wchar_t ArcNameW[1024];
  char FileName[1024];
  wchar_t FileNameW[1024];
  unsigned Flags;
  unsigned PackSize, PackSizeHigh, UnpSize, UnpSizeHigh;
  unsigned HostOS, FileCRC, FileTime, UnpVer, Method, FileAttr;
  char* CmtBuf;
  unsigned CmtBufSize, CmtSize, CmtState;
  unsigned DictSize; /* in KiB */
  unsigned HashType;
  char Hash[32];
  /* 1 and 2 are symlinks from Unix and Windows, 4 is a hard link and 5 a copy. The buffer for the
   * target is the caller's, and may be null. */
  unsigned RedirType;
  wchar_t* RedirName;
  unsigned RedirNameSize, DirTarget;
  /* In units of 100 ns since 1601. */
  unsigned MtimeLow, MtimeHigh, CtimeLow, CtimeHigh, AtimeLow, AtimeHigh;
  unsigned Reserved[988];
};

#pragma pack(pop)

/* Both return null on failure, and OpenResult says why. */
UNRAR_API void* RAROpenArchive(struct RAROpenArchiveData* data);
UNRAR_API void* RAROpenArchiveEx(struct RAROpenArchiveDataEx* data);
UNRAR_API int RARCloseArchive(void* handle);

UNRAR_API int RARReadHeader(void* handle, struct RARHeaderData* header);
UNRAR_API int RARReadHeaderEx(void* handle, struct RARHeaderDataEx* header);

/* RAR_EXTRACT writes to `path` if that is set, and else to the member's name within `folder`. */
UNRAR_API int RARProcessFile(void* handle, int operation, char* folder, char* path);
UNRAR_API int RARProcessFileW(void* handle, int operation, wchar_t* folder, wchar_t* path);

UNRAR_API void RARSetCallback(void* handle, UNRARCALLBACK callback, intptr_t user);
UNRAR_API void RARSetChangeVolProc(void* handle, CHANGEVOLPROC callback);
UNRAR_API void RARSetProcessDataProc(void* handle, PROCESSDATAPROC callback);
UNRAR_API void RARSetPassword(void* handle, char* password);
UNRAR_API int RARGetDllVersion(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif /* GUNRAR_UNRAR_H */
