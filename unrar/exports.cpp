// The twelve functions. No exception crosses them.
#include "session.hpp"
#include "wide_text.hpp"

using gunrar::unrar::Session;

namespace {

int code_of(const gunrar::Error& error, bool is_rar5) {
  switch (error.status()) {
    case GUNRAR_NOT_RAR:
      return ERAR_BAD_ARCHIVE;
    case GUNRAR_TRUNCATED:
    case GUNRAR_CORRUPT:
    case GUNRAR_CHECKSUM:
      return ERAR_BAD_DATA;
    case GUNRAR_PASSWORD_NEEDED:
      return ERAR_MISSING_PASSWORD;
    case GUNRAR_WRONG_PASSWORD:
      // The older formats cannot tell it from damage.
      return is_rar5 ? ERAR_BAD_PASSWORD : ERAR_BAD_DATA;
    case GUNRAR_MISSING_VOLUME:
      return ERAR_EOPEN;
    case GUNRAR_UNSUPPORTED:
      return ERAR_UNKNOWN_FORMAT;
    case GUNRAR_UNSAFE_PATH:
      return ERAR_ECREATE;
    case GUNRAR_LIMIT_EXCEEDED:
    case GUNRAR_OUT_OF_MEMORY:
      return ERAR_NO_MEMORY;
    case GUNRAR_IO:
      return error.operation() == GUNRAR_IO_OPEN     ? ERAR_EOPEN
             : error.operation() == GUNRAR_IO_CREATE ? ERAR_ECREATE
             : error.operation() == GUNRAR_IO_WRITE  ? ERAR_EWRITE
                                                     : ERAR_EREAD;
    default:
      // The interface has no code for GUNRAR_SYSTEM_LIMIT or GUNRAR_INTERNAL_ERROR.
      return ERAR_UNKNOWN;
  }
}

// `session` is null while one is being made.
template <class Work>
int attempt(const Session* session, Work work) noexcept {
  try {
    work();
    return ERAR_SUCCESS;
  } catch (const gunrar::unrar::Failure& failure) {
    return failure.code;
  } catch (const gunrar::Error& error) {
    return code_of(error, session == nullptr || session->is_rar5());
  } catch (const std::bad_alloc&) {
    return ERAR_NO_MEMORY;
  } catch (const std::exception&) {
    return ERAR_UNKNOWN;
  }
}

template <class Work>
int with_session(void* handle, Work work) noexcept {
  auto* session = static_cast<Session*>(handle);
  return session != nullptr ? attempt(session, [&] { work(*session); }) : ERAR_UNKNOWN;
}

std::string text_of(const char* text) {
  return text != nullptr ? text : "";
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are given

void* RAROpenArchiveEx(RAROpenArchiveDataEx* data) {
  Session* session = nullptr;
  data->Flags = data->CmtSize = data->CmtState = 0;
  data->OpenResult = attempt(nullptr, [&] { session = new Session(*data); });
  return session;
}

void* RAROpenArchive(RAROpenArchiveData* data) {
  RAROpenArchiveDataEx extended{};
  extended.ArcName = data->ArcName;
  extended.OpenMode = data->OpenMode;
  extended.CmtBuf = data->CmtBuf;
  extended.CmtBufSize = data->CmtBufSize;
  void* handle = RAROpenArchiveEx(&extended);
  data->OpenResult = extended.OpenResult;
  data->CmtSize = extended.CmtSize;
  data->CmtState = extended.CmtState;
  return handle;
}

int RARCloseArchive(void* handle) {
  delete static_cast<Session*>(handle);
  return handle != nullptr ? ERAR_SUCCESS : ERAR_ECLOSE;
}

int RARReadHeader(void* handle, RARHeaderData* header) {
  return with_session(handle,
                      [&](Session& session) { fill_header(session.read_header(), *header); });
}

int RARReadHeaderEx(void* handle, RARHeaderDataEx* header) {
  return with_session(handle,
                      [&](Session& session) { fill_header(session.read_header(), *header); });
}

int RARProcessFile(void* handle, int operation, char* folder, char* path) {
  return with_session(handle, [&](Session& session) {
    session.process(operation, text_of(folder), text_of(path));
  });
}

int RARProcessFileW(void* handle, int operation, wchar_t* folder, wchar_t* path) {
  return with_session(handle, [&](Session& session) {
    session.process(operation, gunrar::unrar::to_narrow(folder), gunrar::unrar::to_narrow(path));
  });
}

void RARSetCallback(void* handle, UNRARCALLBACK callback, intptr_t user) {
  with_session(handle, [&](Session& session) {
    session.callbacks.general = callback;
    session.callbacks.user = user;
  });
}

void RARSetChangeVolProc(void* handle, CHANGEVOLPROC callback) {
  with_session(handle, [&](Session& session) { session.callbacks.on_volume = callback; });
}

void RARSetProcessDataProc(void* handle, PROCESSDATAPROC callback) {
  with_session(handle, [&](Session& session) { session.callbacks.on_data = callback; });
}

void RARSetPassword(void* handle, char* password) {
  with_session(handle, [&](Session& session) { session.set_password(text_of(password)); });
}

int RARGetDllVersion() {
  return RAR_DLL_VERSION;
}

// NOLINTEND(readability-identifier-naming)
