#include "inject/runtime/cold.h"

#include <sys/mman.h>

namespace rafter::inject {
namespace {

class Pages : public std::pmr::memory_resource {
  // The pool asks for alignments up to its largest block.
  void* do_allocate(size_t bytes, size_t /*alignment*/) override {
    void* pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    return pages;
  }
  void do_deallocate(void* pages, size_t bytes, size_t /*alignment*/) override { ::munmap(pages, bytes); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

struct Heap {
  Pages pages;
  std::pmr::unsynchronized_pool_resource pool{{.largest_required_pool_block = 4096}, &pages};
};

}  // namespace

std::pmr::memory_resource* cold_memory() { return &immortal<Heap>().pool; }

}  // namespace rafter::inject
