#include "kernels/platform/file.h"

#include <algorithm>
#include <random>

#include "kernels/base/error.h"
#include "kernels/base/stopwatch.h"
#include "kernels/platform/windows/api.h"
// It needs what the header above declares.
#include <winioctl.h>

namespace gannet {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_bytes = 1 << 30;     // Of one read or write.
constexpr uint64_t file_end = UINT64_MAX;  // As the offset of a write.
constexpr intptr_t no_handle = -1;

HANDLE as_handle(intptr_t handle) {
  return reinterpret_cast<HANDLE>(handle);  // NOLINT(performance-no-int-to-ptr)
}

// Others may read, write, rename and remove the file meanwhile, as on other systems.
intptr_t open_shared(const fs::path& path, DWORD rights, DWORD creation, DWORD flags) {
  constexpr DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  return reinterpret_cast<intptr_t>(
      CreateFileW(path.c_str(), rights, sharing, nullptr, creation, flags, nullptr));
}

OVERLAPPED at_offset(uint64_t offset) {
  OVERLAPPED place{};
  place.Offset = DWORD(offset);
  place.OffsetHigh = DWORD(offset >> 32);
  return place;
}

// A console gives UTF-16 lines that end with CR LF, and Ctrl+Z for the end of the input.
std::optional<size_t> read_console(HANDLE console, std::span<char> to) {
  std::wstring typed(to.size() / 3, 0);
  DWORD count = 0;
  const bool succeeded = ReadConsoleW(console, typed.data(), typed.size(), &count, nullptr) != 0;
  if (!succeeded && GetLastError() != ERROR_OPERATION_ABORTED) return 0;
  if (count == 0) return std::nullopt;
  if (typed[0] == L'\x1a') return 0;
  return windows::to_utf8({typed.data(), count}).copy(to.data(), to.size());
}

uint64_t joined(uint64_t high, uint64_t low) { return high << 32 | low; }

// Times count in 100 ns from 1601, and so wrap around. Only their sameness matters.
int64_t nanoseconds(uint64_t time) { return int64_t(100 * time); }

}  // namespace

// A file takes its folder's permissions, and a user's own folders are private.
OpenFile::OpenFile(const fs::path& path, const Access& access, std::string subject)
    : subject_(subject.empty() ? path.string() : std::move(subject)),
      handle_(open_shared(path, GENERIC_READ | (access.appends ? GENERIC_WRITE : 0),
                          access.appends ? OPEN_ALWAYS : OPEN_EXISTING,
                          access.follows_link ? FILE_FLAG_BACKUP_SEMANTICS  // It opens folders too.
                                              : FILE_FLAG_OPEN_REPARSE_POINT)) {
  check(handle_ != no_handle);
}

OpenFile::OpenFile(uint64_t size, std::string subject) : OpenFile(std::move(subject), no_handle) {
  handle_ =
      open_shared(fs::temp_directory_path() / fmt::format("gannet-{:08x}", std::random_device()()),
                  GENERIC_READ | GENERIC_WRITE, CREATE_NEW,
                  FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
  check(handle_ != no_handle);
  DWORD unused = 0;
  DeviceIoControl(as_handle(handle_), FSCTL_SET_SPARSE, nullptr, 0, nullptr, 0, &unused, nullptr);
  resize(size);
}

const OpenFile& OpenFile::standard_input() {
  static const OpenFile input(std::string("standard input"),
                              reinterpret_cast<intptr_t>(GetStdHandle(STD_INPUT_HANDLE)));
  return input;
}

OpenFile::~OpenFile() { CloseHandle(as_handle(handle_)); }

bool OpenFile::is_regular() const {
  BY_HANDLE_FILE_INFORMATION about{};
  return GetFileType(as_handle(handle_)) == FILE_TYPE_DISK &&
         GetFileInformationByHandle(as_handle(handle_), &about) != 0 &&
         (about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0;
}

// Asking for the volume's number is slow.
FileStamp OpenFile::stamp() const {
  BY_HANDLE_FILE_INFORMATION about{};
  FILE_BASIC_INFO times{};
  check(GetFileInformationByHandle(as_handle(handle_), &about) != 0 &&
        GetFileInformationByHandleEx(as_handle(handle_), FileBasicInfo, &times, sizeof times) != 0);
  return {about.dwVolumeSerialNumber, joined(about.nFileIndexHigh, about.nFileIndexLow), revision(),
          nanoseconds(times.ChangeTime.QuadPart)};
}

FileRevision OpenFile::revision() const {
  LARGE_INTEGER size{};
  FILETIME written{};
  check(GetFileSizeEx(as_handle(handle_), &size) != 0 &&
        GetFileTime(as_handle(handle_), nullptr, nullptr, &written) != 0);
  return {size.QuadPart, nanoseconds(joined(written.dwHighDateTime, written.dwLowDateTime))};
}

int64_t OpenFile::position() const {
  LARGE_INTEGER position{};
  SetFilePointerEx(as_handle(handle_), {}, &position, FILE_CURRENT);
  return position.QuadPart;
}

bool OpenFile::is_at(const fs::path& path) const {
  const OpenFile named(path.string(), open_shared(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, 0));
  return named.handle_ != no_handle && named.stamp().inode == stamp().inode;
}

// Only a pipe can be asked, and none can be waited for.
bool OpenFile::wait_for_input(int patience_ms) const {
  for (const Stopwatch waiting;; Sleep(1)) {
    DWORD ready = 0;
    if (PeekNamedPipe(as_handle(handle_), nullptr, 0, nullptr, &ready, nullptr) == 0) return true;
    if (ready > 0 || waiting.seconds() * 1000 >= patience_ms) return ready > 0;
  }
}

std::optional<size_t> OpenFile::read(std::span<char> to) const {
  if (windows::is_console(as_handle(handle_))) return read_console(as_handle(handle_), to);
  DWORD count = 0;
  if (ReadFile(as_handle(handle_), to.data(), std::min(to.size(), most_bytes), &count, nullptr) ==
      0) {
    if (GetLastError() == ERROR_OPERATION_ABORTED) return std::nullopt;
    check(GetLastError() == ERROR_BROKEN_PIPE);  // That is how a pipe ends.
  }
  return count;
}

void OpenFile::append(std::string_view bytes) {
  for (size_t done = 0; done < bytes.size(); done += most_bytes) {
    write_at(file_end, bytes.substr(done, most_bytes));
  }
}

void OpenFile::write_at(uint64_t offset, std::string_view bytes) {
  OVERLAPPED place = at_offset(offset);
  DWORD count = 0;
  check(WriteFile(as_handle(handle_), bytes.data(), bytes.size(), &count, &place) != 0 &&
        count == bytes.size());
}

void OpenFile::resize(uint64_t size) {
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = int64_t(size);
  check(SetFileInformationByHandle(as_handle(handle_), FileEndOfFileInfo, &end, sizeof end) != 0);
}

void OpenFile::sync() { check(FlushFileBuffers(as_handle(handle_)) != 0); }

// A lock keeps readers from its bytes, so it is on one that no file reaches.
bool OpenFile::try_lock() {
  OVERLAPPED place = at_offset(uint64_t{1} << 62);
  constexpr DWORD kind = LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY;
  return LockFileEx(as_handle(handle_), kind, 0, 1, 0, &place) != 0 ||
         GetLastError() != ERROR_LOCK_VIOLATION;
}

std::span<const std::byte> OpenFile::map(size_t bytes) const {
  HANDLE section = CreateFileMappingW(as_handle(handle_), nullptr, PAGE_READONLY, 0, 0, nullptr);
  check(section != nullptr);
  const OpenFile closer(subject_, reinterpret_cast<intptr_t>(section));
  const void* start = MapViewOfFile(section, FILE_MAP_READ, 0, 0, bytes);
  check(start != nullptr);
  return {static_cast<const std::byte*>(start), bytes};
}

void OpenFile::unmap(std::span<const std::byte> mapping) { UnmapViewOfFile(mapping.data()); }

// Unlocking pages that are not locked takes them out of the working set.
void OpenFile::release(std::span<const std::byte> part) {
  VirtualUnlock(const_cast<std::byte*>(part.data()), part.size());
}

void OpenFile::check(bool succeeded) const {
  if (succeeded) return;
  const std::string cause = windows::last_error();
  fail("{}: {}", subject_, cause);
}

std::string write_refusal(const fs::path& path) {
  const intptr_t handle =
      open_shared(path, FILE_WRITE_DATA, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
  if (handle == no_handle) return windows::last_error();
  CloseHandle(as_handle(handle));
  return "";
}

}  // namespace gannet
