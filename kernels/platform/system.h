// What the operating system offers, beside files. Each folder here defines it for one kind.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gannet {

std::string system_name();  // With its version, and nothing that tells one machine from another.
std::string processor_name();
struct ProcessorCounts {
  int allowed;            // As far as affinity and quotas go. A core may have two.
  int performance_cores;  // That the affinity reaches.
};
ProcessorCounts count_processors();
// Where memory has several nodes, shares out so many threads among them in order, and keeps the
// calling one on its own. What it is first to touch then stays near it. Only Linux does this.
void keep_thread_on_a_node(int thread, int threads);

size_t physical_memory_bytes();
size_t usable_memory_bytes();  // That and swap, or a container's limit if it is less.
// The most memory that this process has had resident, since it started or, on Linux, since the
// last reset.
size_t peak_resident_bytes();
void reset_peak_resident_bytes();

// Zeroed pages, which take no room until they are touched. Null if there are too few.
std::shared_ptr<std::byte> map_pages(size_t bytes);
void prefer_huge_pages(std::byte* start, size_t bytes);

// A shared library is never unloaded. Opening one throws the reason if it cannot be had.
enum class Library { OpenCl, CudaDriver, CudaCompiler, Module };
void* open_library(Library kind, const std::string& module_name = "");
void* find_symbol(void* library, const std::string& name);  // Null if it is absent.

// Asks in a process of its own where the system can, so that whatever the question loads goes with
// that. The answer is false if the process crashes.
bool ask_apart(const std::function<bool()>& question);

void wait_for_socket(intptr_t socket, bool to_write, int patience_ms);
// On Windows that would let two programs listen on one port. Elsewhere it lets a server restart.
bool may_reuse_addresses();

std::string home_folder();  // Empty if the user has none.
// The system's file of trusted certificates. None where TLS goes through the system itself.
std::optional<std::string> certificate_file();
// The paths that match a pattern with * and ?, and where the shell has them, [a-z] and {a,b}.
std::vector<std::string> expand_pattern(const std::string& pattern);
std::tm local_time(std::time_t time);

}  // namespace gannet
