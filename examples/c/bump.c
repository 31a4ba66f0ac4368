// The least that a collector can be, in C: it allocates by bumping a pointer, and never collects.
//
//   cc -O2 -shared -fPIC -I gc/api/include -o libbump.so examples/c/bump.c
//   ./dev run --gc ./libbump.so examples/BinaryTrees.java

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "molt_gc.h"

typedef struct {
  MoltCollectorTable table;
  size_t start, end;
  _Atomic size_t top;
} Heap;

static MoltObject allocate(void *state, const MoltMutator *mutator, MoltAllocation request) {
  Heap *heap = state;
  size_t object = heap->top;
  do {
    if (request.size > heap->end - object) return MoltObject_NULL;
  } while (!atomic_compare_exchange_weak(&heap->top, &object, object + request.size));
  if (request.length != 0) *(uint32_t *)(object + MoltARRAY_LENGTH_OFFSET) = request.length;
  *(MoltHeader *)object = request.header;
  return object;
}

static void collect(void *state, const MoltMutator *mutator, MoltCause cause) {}

static void each_space(void *state, MoltCallback_SpaceUsage visit) {
  Heap *heap = state;
  size_t size = heap->end - heap->start;
  MoltSpaceUsage space = {MOLT_TEXT("Heap"), {.used = heap->top - heap->start, .committed = size, .max = size}};
  visit.call(visit.state, &space);
}

static void describe_heap(void *state, MoltCallback_HeapDescription visit) {
  Heap *heap = state;
  MoltRegionDescription region = {
      .name = MOLT_TEXT("Heap"), .start = heap->start, .top = heap->top, .end = heap->end,
      .marked_below = heap->start, .walk = {MoltWalk_Contiguous},
  };
  MoltHeapDescription description = {
      .version = MoltHeapDescription_VERSION, .encoding = heap->table.encoding, .regions = {&region, 1},
  };
  visit.call(visit.state, &description);
}

static void destroy(void *state) {
  Heap *heap = state;
  munmap((void *)heap->start, heap->end - heap->start);
  free(heap);
}

// The loads and stores that compiled code inlines. Register 1 is the slot, and 2 the value to store.
static const MoltOp LOAD[] = {
    {MoltOp_Load, .load = {.to = 2, .width = MoltWidth_U64, .address = 1}},
    {MoltOp_Return, .return_ = {2}},
};
static const MoltOp STORE[] = {
    {MoltOp_Store, .store = {.width = MoltWidth_U64, .address = 1, .value = 2}},
    {MoltOp_Return, .return_ = {2}},
};

static const MoltCollectorTable *create(const MoltSettings *settings, MoltClassTable classes,
                                        const MoltDelegateTable *delegate, MoltCallback_Text refuse) {
  size_t size = settings->max_bytes ? settings->max_bytes : (size_t)4 << 30;
  void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Heap *heap = memory == MAP_FAILED ? NULL : calloc(1, sizeof(Heap));
  if (heap == NULL) {
    refuse.call(refuse.state, &(MoltText)MOLT_TEXT("cannot reserve the heap: lower -Xmx"));
    return NULL;
  }
  heap->top = heap->start = (size_t)memory;
  heap->end = heap->start + size;
  heap->table = (MoltCollectorTable){
      .size = sizeof(MoltCollectorTable),
      .state = heap,
      .encoding = MoltEncoding_WIDE,
      .fast_paths = {.load = {LOAD, 2}, .load_weak = {LOAD, 2}, .store = {STORE, 2}},
      .destroy = destroy,
      .allocate = allocate,
      .collect = collect,
      .each_space = each_space,
      .describe_heap = describe_heap,
  };
  return &heap->table;
}

const MoltPlugin *molt_plugin(const MoltHost *host) {
  static const MoltPlugin plugin = {
      .size = sizeof(MoltPlugin),
      .version = MoltABI_VERSION,
      .name = MOLT_TEXT("bump"),
      .summary = MOLT_TEXT("allocates and never collects"),
      .create = create,
  };
  return &plugin;
}
