// The linker's --wrap sends each library's list of device images here, on its way to the runtime.
//
// - The CPU kernels' machine code is added, which the build has left in a file beside the library.
// - The runtime of oneAPI 2026 gets its own form of the list from the compiler of 2025.3. One thing
//   differs between them: the descriptor of an image has lost two pointers.
#if !defined(__SYCL_DEVICE_ONLY__) && !defined(SA_ONEAPI_2024)

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <sycl/version.hpp>
#include <vector>

static_assert(__LIBSYCL_MAJOR_VERSION <= 9, "the layouts below are those of libsycl.so.8 and 9");

namespace {

struct Head {
  std::uint16_t version;
  std::uint8_t kind;
  std::uint8_t format;
  const char* target;
  const char* compile_options;
  const char* link_options;
};

struct Tail {
  const char* code;
  const char* code_end;
  const void* entries_and_properties[4];
};

struct OldImage {
  static constexpr int kVersion = 2;

  Head head;
  const void* manifest[2];
  Tail tail;
};

struct NewImage {
  static constexpr int kVersion = 3;

  Head head;
  Tail tail;
};

using Loaded = std::conditional_t<__LIBSYCL_MAJOR_VERSION == 9, NewImage, OldImage>;
#ifdef SA_PAIRING
using Compiled = OldImage;
#else
using Compiled = Loaded;
#endif

template <class Image>
struct Library {
  std::uint16_t version;
  std::uint16_t count;
  const Image* images;
  const void* host_entries[2];
};

// The file that build_support/cpu_code.py writes.
struct MachineCode {
  struct Entry {
    std::uint64_t spirv_address;  // within the library
    std::uint64_t spirv_size;
    std::uint64_t offset;  // within this file
    std::uint64_t size;
  };

  std::uint64_t count;

  std::span<const Entry> entries() const {
    return {reinterpret_cast<const Entry*>(this + 1), count};
  }
};

// Null if there is none, or if this processor could not run it. The driver then compiles SPIR-V.
const MachineCode* machine_code_beside(std::string library) {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2"))
    return nullptr;
  const int file = open(library.append(".avx2").c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return nullptr;
  const off_t size = lseek(file, 0, SEEK_END);
  const void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
  close(file);
  return data == MAP_FAILED ? nullptr : static_cast<const MachineCode*>(data);
}

// Each kernel's is an ELF file.
std::vector<std::span<char>>& all_machine_code() {
  static auto& all = *new std::vector<std::span<char>>;
  return all;
}

void add_machine_code(std::vector<Loaded>& images, const void* within_library) {
  constexpr std::uint8_t kNative = 1;
  Dl_info library;
  const MachineCode* file =
      dladdr(within_library, &library) ? machine_code_beside(library.dli_fname) : nullptr;
  if (!file) return;
  for (Loaded image : std::vector(images)) {
    const std::uint64_t address = image.tail.code - static_cast<const char*>(library.dli_fbase);
    const std::uint64_t size = image.tail.code_end - image.tail.code;
    const auto found =
        std::ranges::find(file->entries(), address, &MachineCode::Entry::spirv_address);
    if (found == file->entries().end() || found->spirv_size != size) continue;
    image.head = {image.head.version, image.head.kind, kNative, "spir64_x86_64", "", ""};
    image.tail.code = reinterpret_cast<const char*>(file) + found->offset;
    image.tail.code_end = image.tail.code + found->size;
    images.push_back(image);
    all_machine_code().emplace_back(const_cast<char*>(image.tail.code), found->size);
  }
}

struct Registered {
  std::vector<Loaded> images;
  Library<Loaded> library;
};

// The dynamic loader's lock guards it, since libraries register as they load.
Registered& registered_for(const Library<Compiled>* given) {
  static auto& all = *new std::map<const void*, Registered>;
  return all[given];
}

}  // namespace

namespace sa {

void label_machine_code(const std::function<bool(std::span<const char>)>& is_accepted) {
  constexpr Elf64_Word kBeyondAll = 32;
  const auto label = [](std::span<char> code) -> Elf64_Word& {
    return reinterpret_cast<Elf64_Ehdr*>(code.data())->e_flags;
  };
  if (all_machine_code().empty()) return;
  const std::span<char> first = all_machine_code()[0];
  std::vector<char> trial(first.begin(), first.end());
  for (label(trial) = kBeyondAll; label(trial) > label(first); --label(trial)) {
    if (!is_accepted(trial)) continue;
    for (const std::span<char> code : all_machine_code()) label(code) = label(trial);
    return;
  }
}

}  // namespace sa

extern "C" {

void __real___sycl_register_lib(Library<Loaded>*);
void __real___sycl_unregister_lib(Library<Loaded>*);

void __wrap___sycl_register_lib(const Library<Compiled>* given) {
  auto& [images, library] = registered_for(given);
  for (const Compiled& image : std::span(given->images, given->count)) {
    if (image.head.version != Compiled::kVersion) {
      std::fputs("sycl_algos: the kernels were made by a compiler of another release\n", stderr);
      std::abort();
    }
    Loaded& copy = images.emplace_back();
    copy.head = image.head, copy.tail = image.tail;
    copy.head.version = Loaded::kVersion;
  }
  add_machine_code(images, given);
  library = {given->version,
             static_cast<std::uint16_t>(images.size()),
             images.data(),
             {given->host_entries[0], given->host_entries[1]}};
  __real___sycl_register_lib(&library);
}

void __wrap___sycl_unregister_lib(const Library<Compiled>* given) {
  __real___sycl_unregister_lib(&registered_for(given).library);
}
}

#endif
