/* The ABI of a Molt collector plugin. Generated from the crate molt-gc-api, whose rustdoc gives the
 * contract of each table entry under the trait method of the same name. Do not edit:
 * ./dev header rewrites it. */

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Objects start at, and their sizes are, multiples of this.
#define MoltOBJECT_ALIGNMENT 8

// The size of the header, and of the smallest object.
#define MoltHEADER_BYTES 8

// Where an array keeps its `u32` length.
#define MoltARRAY_LENGTH_OFFSET 8

// Where an array's elements begin.
#define MoltARRAY_BASE 16

// Changes only when an earlier plugin could no longer work.
#define MoltABI_VERSION 1

// A family of roots.
enum MoltRootKind
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // Frames, local handles and lock stacks of all threads, with their mounted continuations.
  // Walked only while the world is stopped.
  MoltRootKind_Threads,
  // The VM's own strong handles, the list of pending references among them.
  MoltRootKind_VmHandles,
  // JNI global references.
  MoltRootKind_JniHandles,
  // The VM's handles to mirrors and loaders.
  MoltRootKind_Classes,
  // The constants of compiled code.
  MoltRootKind_Code,
  // All that [`Step::WeakTables`] sweeps. Never marked from; walked to update addresses.
  MoltRootKind_WeakTables,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltRootKind MoltRootKind;
#else
typedef uint8_t MoltRootKind;
#endif // __STDC_VERSION__ >= 202311L

// The work that follows marking, in the order in which it must run.
enum MoltStep
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // Clears discovered soft references whose referents are dead.
  MoltStep_SoftReferences,
  // Clears discovered weak references whose referents are dead.
  MoltStep_WeakReferences,
  // Resurrects dead objects that have finalizers. The only step that keeps anything alive.
  MoltStep_FinalReferences,
  // Clears discovered phantom references whose referents are still dead.
  MoltStep_PhantomReferences,
  // Adds the references that the steps above retired to the pending list, and wakes its reader.
  MoltStep_EnqueueReferences,
  // Sweeps weak handles, interned strings, monitors and object lists, and releases the stacks of
  // dead continuations.
  MoltStep_WeakTables,
  // Condemns dead loaders, hidden classes and code, and hides them from every lookup. It does
  // nothing unless the trace is in [`RootMode::Unloading`].
  MoltStep_UnlinkClasses,
  // Frees all that has been unlinked so far. A collector runs it once no heap walk can meet a dead
  // object and every thread has been stopped since the unlinking. It does not use the tracer,
  // and does nothing in [`RootMode::Young`].
  MoltStep_FreeClasses,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltStep MoltStep;
#else
typedef uint8_t MoltStep;
#endif // __STDC_VERSION__ >= 202311L

// The size of a memory access. Loads extend with zeros, and stores truncate.
enum MoltWidth
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  MoltWidth_U8 = 1,
  MoltWidth_U16 = 2,
  MoltWidth_U32 = 4,
  MoltWidth_U64 = 8,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltWidth MoltWidth;
#else
typedef uint8_t MoltWidth;
#endif // __STDC_VERSION__ >= 202311L

// Wrapping, unsigned arithmetic. Shift counts are taken modulo 64.
enum MoltBinaryOp
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  MoltBinaryOp_Add,
  MoltBinaryOp_Subtract,
  MoltBinaryOp_And,
  MoltBinaryOp_Or,
  MoltBinaryOp_Xor,
  MoltBinaryOp_ShiftLeft,
  MoltBinaryOp_ShiftRight,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltBinaryOp MoltBinaryOp;
#else
typedef uint8_t MoltBinaryOp;
#endif // __STDC_VERSION__ >= 202311L

// An unsigned comparison of a left operand with a right one.
enum MoltCondition
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  MoltCondition_Equal,
  MoltCondition_NotEqual,
  MoltCondition_Above,
  MoltCondition_AtMost,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltCondition MoltCondition;
#else
typedef uint8_t MoltCondition;
#endif // __STDC_VERSION__ >= 202311L

// How an access is ordered with the thread's others, as in C and Rust.
enum MoltOrder
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // It is indivisible, and orders nothing.
  MoltOrder_Relaxed,
  // Its read acquires, and its write releases.
  MoltOrder_AcquireRelease,
  // It also takes its place in one order of all such accesses.
  MoltOrder_Sequential,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltOrder MoltOrder;
#else
typedef uint8_t MoltOrder;
#endif // __STDC_VERSION__ >= 202311L

// What an atomic update does with the value in memory and its operand.
enum MoltAtomicOp
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  MoltAtomicOp_Swap,
  MoltAtomicOp_Add,
  MoltAtomicOp_And,
  MoltAtomicOp_Or,
  MoltAtomicOp_Xor,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltAtomicOp MoltAtomicOp;
#else
typedef uint8_t MoltAtomicOp;
#endif // __STDC_VERSION__ >= 202311L

// Why a cycle runs.
enum MoltCause
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // An allocation found no room.
  MoltCause_AllocationFailure,
  // The program called `System.gc()`.
  MoltCause_Explicit,
  // An `OutOfMemoryError` of heap, metadata or stack memory is next: clear all soft references.
  MoltCause_LastResort,
  // Class metadata has grown.
  MoltCause_MetadataGrowth,
  // Compiled code has grown.
  MoltCause_CodeGrowth,
  // The stacks of continuations have grown.
  MoltCause_StackGrowth,
  // A weak table has grown.
  MoltCause_TableGrowth,
  // `--gc-stress` asked.
  MoltCause_Stress,
  // The collector's own heuristics chose the moment.
  MoltCause_Heuristic,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltCause MoltCause;
#else
typedef uint8_t MoltCause;
#endif // __STDC_VERSION__ >= 202311L

// How an object is traced.
enum MoltKind
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // An object whose references are all at [`Layout::references`].
  MoltKind_Instance,
  // An array of references.
  MoltKind_ReferenceArray,
  // An array that holds no references.
  MoltKind_PrimitiveArray,
  // An instance that owns a stack; see [`Delegate::scan_continuation`](crate::Delegate::scan_continuation).
  MoltKind_Continuation,
  // A `SoftReference`. This kind and the next three have a [`Layout::referent`].
  MoltKind_SoftReference,
  // A `WeakReference`.
  MoltKind_WeakReference,
  // A `FinalReference`: the class library's record of an object that has a finalizer.
  MoltKind_FinalReference,
  // A `PhantomReference`.
  MoltKind_PhantomReference,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltKind MoltKind;
#else
typedef uint8_t MoltKind;
#endif // __STDC_VERSION__ >= 202311L

// What a space is for.
enum MoltPoolRole
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // New objects, all of which the next collection removes.
  MoltPoolRole_Eden,
  // Objects that have survived a few collections.
  MoltPoolRole_Survivor,
  // Long-lived objects, or all objects of a heap without generations.
  MoltPoolRole_Old,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltPoolRole MoltPoolRole;
#else
typedef uint8_t MoltPoolRole;
#endif // __STDC_VERSION__ >= 202311L

// What a collector's bean counts.
enum MoltBeanRole
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // Cycles that leave most old objects alone, and the time of their pauses.
  MoltBeanRole_Young,
  // Cycles that cover the whole heap, and the time of their pauses.
  MoltBeanRole_Full,
  // Cycles that run beside the program, and their time from beginning to end.
  MoltBeanRole_ConcurrentCycles,
  // The pauses of such cycles, and their time.
  MoltBeanRole_ConcurrentPauses,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltBeanRole MoltBeanRole;
#else
typedef uint8_t MoltBeanRole;
#endif // __STDC_VERSION__ >= 202311L

// Which slots count as roots.
enum MoltRootMode
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // Every slot, exactly once. All classes and code stay alive.
  MoltRootMode_All,
  // As `All`, but the VM may skip a slot that has not changed since the visitor called its object
  // [tenured](RootVisitor::is_tenured).
  MoltRootMode_Young,
  // Classes that can unload, and the constants of compiled code, are left out. Instead each frame
  // reports its class's keeper and its code's constants, so those slots may come many times.
  MoltRootMode_Unloading,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltRootMode MoltRootMode;
#else
typedef uint8_t MoltRootMode;
#endif // __STDC_VERSION__ >= 202311L

// The answer of a resumable call.
enum MoltProgress
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // Nothing is left to claim. The work is complete once every worker has returned.
  MoltProgress_Done,
  // The budget ran out: call again.
  MoltProgress_More,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltProgress MoltProgress;
#else
typedef uint8_t MoltProgress;
#endif // __STDC_VERSION__ >= 202311L

// What has become of the object in a weak slot.
enum MoltFate
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // The slot is null.
  MoltFate_Empty,
  // The object is live, and the slot now holds its current address.
  MoltFate_Live,
  // The object has not been reached. The slot is unchanged; the VM clears it by writing zero.
  MoltFate_Dead,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltFate MoltFate;
#else
typedef uint8_t MoltFate;
#endif // __STDC_VERSION__ >= 202311L

// Why the collector holds up one thread while the others run.
enum MoltStall
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // Its allocation waits for a cycle to make room.
  MoltStall_Allocation,
  // It is slowed down, or made to help, so that a cycle can keep up.
  MoltStall_Pacing,
  // It repairs its own roots. The VM reports these itself.
  MoltStall_Repair,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltStall MoltStall;
#else
typedef uint8_t MoltStall;
#endif // __STDC_VERSION__ >= 202311L

// The two low bits of a header.
enum MoltLockState
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // No thread holds the object's monitor.
  MoltLockState_Unlocked = 0,
  // The object is on its owner's lock stack.
  MoltLockState_Locked = 1,
  // The monitor is in the VM's side table.
  MoltLockState_Inflated = 2,
  // This copy is abandoned, and the rest of the header is the address of the new one.
  MoltLockState_Forwarded = 3,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltLockState MoltLockState;
#else
typedef uint8_t MoltLockState;
#endif // __STDC_VERSION__ >= 202311L

// One of a program's 64-bit registers.
typedef uint8_t MoltRegister;
// How many registers a program may use.
#define MoltRegister_COUNT 64

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_u8 {
  const uint8_t *items;
  size_t count;
} MoltList_u8;

// A `&str` laid out as a pointer and a byte count.
typedef struct MoltList_u8 MoltText;

// What the program that loads a plugin offers before there is a heap.
typedef struct MoltHost {
  // The size of this struct.
  size_t size;
  // The host's `ABI_VERSION`.
  uint32_t version;
  // Reports a fault that the plugin cannot survive, and ends the process.
  void (*fail)(MoltText message);
} MoltHost;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_Text {
  const MoltText *items;
  size_t count;
} MoltList_Text;

// The values that an option takes.
enum MoltOptionKind_Tag
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // `true` or `false`, read as 1 or 0.
  MoltOptionKind_Flag,
  // A whole number from the first bound to the second.
  MoltOptionKind_Integer,
  // A number of bytes, as [`parse_size`] reads it.
  MoltOptionKind_Size,
  // A time from `1us` to `1000s`, such as `500us` or `2.5ms`, read as nanoseconds. Without a unit
  // it is in milliseconds.
  MoltOptionKind_Duration,
  // One of these names, read as its place in the list. [`choice!`](crate::choice) makes it.
  MoltOptionKind_Choice,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltOptionKind_Tag MoltOptionKind_Tag;
#else
typedef uint8_t MoltOptionKind_Tag;
#endif // __STDC_VERSION__ >= 202311L

typedef struct MoltOptionKind_MoltInteger_Body {
  uint64_t _0;
  uint64_t _1;
} MoltOptionKind_MoltInteger_Body;

typedef struct MoltOptionKind {
  MoltOptionKind_Tag tag;
  union {
    MoltOptionKind_MoltInteger_Body integer;
    struct {
      struct MoltList_Text choice;
    };
  };
} MoltOptionKind;

// An option that `--gc-opt` takes.
typedef struct MoltPluginOption {
  MoltText name;
  struct MoltOptionKind kind;
  // As a user would write it.
  MoltText default_value;
  MoltText help;
  // Other JVMs' flags for it.
  struct MoltList_Text spellings;
} MoltPluginOption;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_PluginOption {
  const struct MoltPluginOption *items;
  size_t count;
} MoltList_PluginOption;

// How the collector stores addresses in heap slots and global slots.
//
// A heap slot holds `address >> address_shift << colour_bits`, and a global slot holds
// `address << colour_bits`. The colour bits are the collector's.
typedef struct MoltEncoding {
  // Log2 of a heap slot's size: 2 or 3.
  uint8_t slot_shift;
  // How many of an address's low zero bits a heap slot drops: 0 or 3.
  uint8_t address_shift;
  // How many bits lie below the address.
  uint8_t colour_bits;
} MoltEncoding;
// 32-bit addresses, for a heap below 4 GB.
#define MoltEncoding_NARROW (MoltEncoding){ .slot_shift = 2, .address_shift = 0, .colour_bits = 0 }
// 32-bit word numbers, for a heap below 32 GB.
#define MoltEncoding_SHIFTED (MoltEncoding){ .slot_shift = 2, .address_shift = 3, .colour_bits = 0 }
// 64-bit addresses.
#define MoltEncoding_WIDE (MoltEncoding){ .slot_shift = 3, .address_shift = 0, .colour_bits = 0 }

// What the VM must do for a collector, and what it may leave out.
typedef uint32_t MoltCapabilities;
// A full collection reclaims all garbage.
#define MoltCapabilities_COLLECTS (uint32_t)1
// Compiled code with constants needs an entry barrier; see [`Collector::repair_code`].
#define MoltCapabilities_CODE_ENTRY_BARRIER (uint32_t)2
// A store into an object may be plain if the thread has passed no safepoint since it
// allocated the object, and no other thread can see it. Another allocation's slow path is a safepoint.
#define MoltCapabilities_PLAIN_FRESH_STORES (uint32_t)4
// A store of null may be plain.
#define MoltCapabilities_PLAIN_NULL_STORES (uint32_t)8
// A store may be plain if the thread has stored into the same slot, with the barrier, since its
// last safepoint. So it is for a barrier that logs each slot once.
#define MoltCapabilities_PLAIN_REPEATED_STORES (uint32_t)16
// As that, for any slot of the same object. So it is for a barrier that logs each object once.
#define MoltCapabilities_PLAIN_STORES_TO_SAME_HOLDER (uint32_t)32

// One instruction. `to` receives the result.
enum MoltOp_Tag
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // `to = value`.
  MoltOp_Constant,
  // Reads a thread word. Words can change at a safepoint or a call.
  MoltOp_ReadWord,
  // Writes a thread word.
  MoltOp_WriteWord,
  // `to = *address`. It acquires, but compiled code may reuse an earlier load, as for a Java field.
  MoltOp_Load,
  // `*address = value`. It releases.
  MoltOp_Store,
  // Atomically stores `value` if memory holds `expected`; `to` is what it held. It is sequential.
  MoltOp_CompareExchange,
  // Orders earlier stores before later loads.
  MoltOp_Fence,
  // `to = left op right`.
  MoltOp_Binary,
  // Jumps forward to the instruction numbered `target` if the condition holds. Paths that end in
  // `Slow` or pass through `Call` are taken to be rare.
  MoltOp_Branch,
  // Calls [`Collector::barrier_call`](crate::Collector::barrier_call), which never reaches a safepoint.
  MoltOp_Call,
  // Ends the program with a result.
  MoltOp_Return,
  // Ends the program by having the collector do the whole access, from the original inputs.
  MoltOp_Slow,
  // As `Load`, in this order, and always from memory.
  MoltOp_OrderedLoad,
  // As `Store`, in this order.
  MoltOp_OrderedStore,
  // As `CompareExchange`, in this order.
  MoltOp_OrderedExchange,
  // Atomically `*address = *address op value`; `to` is what it held.
  MoltOp_Atomic,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltOp_Tag MoltOp_Tag;
#else
typedef uint8_t MoltOp_Tag;
#endif // __STDC_VERSION__ >= 202311L

typedef struct MoltOp_MoltConstant_Body {
  MoltRegister to;
  uint64_t value;
} MoltOp_MoltConstant_Body;

typedef struct MoltOp_MoltReadWord_Body {
  MoltRegister to;
  uint8_t word;
} MoltOp_MoltReadWord_Body;

typedef struct MoltOp_MoltWriteWord_Body {
  uint8_t word;
  MoltRegister value;
} MoltOp_MoltWriteWord_Body;

typedef struct MoltOp_MoltLoad_Body {
  MoltRegister to;
  MoltWidth width;
  MoltRegister address;
} MoltOp_MoltLoad_Body;

typedef struct MoltOp_MoltStore_Body {
  MoltWidth width;
  MoltRegister address;
  MoltRegister value;
} MoltOp_MoltStore_Body;

typedef struct MoltOp_MoltCompareExchange_Body {
  MoltRegister to;
  MoltWidth width;
  MoltRegister address;
  MoltRegister expected;
  MoltRegister value;
} MoltOp_MoltCompareExchange_Body;

typedef struct MoltOp_MoltBinary_Body {
  MoltRegister to;
  MoltBinaryOp op;
  MoltRegister left;
  MoltRegister right;
} MoltOp_MoltBinary_Body;

typedef struct MoltOp_MoltBranch_Body {
  MoltCondition condition;
  MoltRegister left;
  MoltRegister right;
  uint16_t target;
} MoltOp_MoltBranch_Body;

typedef struct MoltOp_MoltCall_Body {
  MoltRegister to;
  uint8_t routine;
  MoltRegister first;
  MoltRegister second;
} MoltOp_MoltCall_Body;

typedef struct MoltOp_MoltReturn_Body {
  MoltRegister value;
} MoltOp_MoltReturn_Body;

typedef struct MoltOp_MoltOrderedLoad_Body {
  MoltRegister to;
  MoltWidth width;
  MoltOrder order;
  MoltRegister address;
} MoltOp_MoltOrderedLoad_Body;

typedef struct MoltOp_MoltOrderedStore_Body {
  MoltWidth width;
  MoltOrder order;
  MoltRegister address;
  MoltRegister value;
} MoltOp_MoltOrderedStore_Body;

typedef struct MoltOp_MoltOrderedExchange_Body {
  MoltRegister to;
  MoltWidth width;
  MoltOrder order;
  MoltRegister address;
  MoltRegister expected;
  MoltRegister value;
} MoltOp_MoltOrderedExchange_Body;

typedef struct MoltOp_MoltAtomic_Body {
  MoltRegister to;
  MoltWidth width;
  MoltOrder order;
  MoltAtomicOp op;
  MoltRegister address;
  MoltRegister value;
} MoltOp_MoltAtomic_Body;

typedef struct MoltOp {
  MoltOp_Tag tag;
  union {
    MoltOp_MoltConstant_Body constant;
    MoltOp_MoltReadWord_Body read_word;
    MoltOp_MoltWriteWord_Body write_word;
    MoltOp_MoltLoad_Body load;
    MoltOp_MoltStore_Body store;
    MoltOp_MoltCompareExchange_Body compare_exchange;
    MoltOp_MoltBinary_Body binary;
    MoltOp_MoltBranch_Body branch;
    MoltOp_MoltCall_Body call;
    MoltOp_MoltReturn_Body return_;
    MoltOp_MoltOrderedLoad_Body ordered_load;
    MoltOp_MoltOrderedStore_Body ordered_store;
    MoltOp_MoltOrderedExchange_Body ordered_exchange;
    MoltOp_MoltAtomic_Body atomic;
  };
} MoltOp;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_Op {
  const struct MoltOp *items;
  size_t count;
} MoltList_Op;

// The fast paths. An empty program always calls the collector.
typedef struct MoltFastPathLists {
  struct MoltList_Op allocate;
  struct MoltList_Op load;
  struct MoltList_Op load_weak;
  struct MoltList_Op store;
  struct MoltList_Op compare_exchange;
} MoltFastPathLists;

// A word that other threads may read.
typedef size_t MoltAtomicUsize;

// A thread that uses the heap, as a collector sees it: sixteen words for allocation buffers,
// barrier flags and pointers to anything larger. They start as zero.
//
// The VM embeds this in its own thread record. The words belong to the OS thread and are copied to
// another record when a continuation mounts, so a collector never keeps their address. Another
// thread touches them only while their owner is stopped.
typedef struct MoltMutator {
  MoltAtomicUsize words[16];
} MoltMutator;
// How many words there are. Word `i` lies at byte offset `8 * i`.
#define MoltMutator_WORDS 16

// The plain address of an object, or null. It goes stale at the next safepoint.
typedef size_t MoltObject;
// The null reference.
#define MoltObject_NULL 0

// The value of a header word.
typedef uint64_t MoltHeader;
// The bits of the [`LockState`].
#define MoltHeader_LOCK_MASK 3
// The lowest of the collector's nine bits.
#define MoltHeader_COLLECTOR_SHIFT 2
// The collector's bits. The VM preserves them and never reads them.
#define MoltHeader_COLLECTOR_MASK (511 << MoltHeader_COLLECTOR_SHIFT)
// The lowest of the identity hash's 31 bits.
#define MoltHeader_HASH_SHIFT 11
// The bits of the identity hash.
#define MoltHeader_HASH_MASK ((uint64_t)INT32_MAX << MoltHeader_HASH_SHIFT)
// The lowest of the class index's 22 bits.
#define MoltHeader_CLASS_SHIFT 42

// A request for a new object.
typedef struct MoltAllocation {
  // The header, without the collector's bits.
  MoltHeader header;
  // The aligned size in bytes.
  size_t size;
  // An array's length; zero for an instance.
  uint32_t length;
} MoltAllocation;

// A reference field or array element, in the collector's [`Encoding`].
typedef size_t MoltHeapSlot;

// What a load means for the liveness of its result.
typedef uint32_t MoltAccess;
// The referent of a soft or weak reference: null once its object is known to be dead.
#define MoltAccess_WEAK (uint32_t)1
// A phantom referent, weak handle or weak table entry: null once its object is known to
// be beyond resurrection.
#define MoltAccess_PHANTOM (uint32_t)2
// The result is only compared, never stored or returned, so it is not kept alive.
#define MoltAccess_PEEK (uint32_t)4

// The shape of a class's objects. It does not change once an object of the class exists.
typedef struct MoltLayout {
  // How the object is traced.
  MoltKind kind;
  // Log2 of an array element's size.
  uint8_t element_shift;
  // An instance's aligned size in bytes, header included; [`ARRAY_BASE`] for an array.
  uint32_t size;
  // The offset of `Reference.referent`, if the kind has one. It is not among the reference offsets.
  uint32_t referent_offset;
  // How many reference offsets there are.
  uint32_t reference_count;
  // The byte offsets of an instance's strong reference fields, ascending. Never null.
  const uint32_t *reference_offsets;
  // The address of the global slot that holds the class's mirror, or zero if the class can never
  // be unloaded. A trace that unloads classes visits it for every object that it marks.
  size_t keeper;
} MoltLayout;

// A 64-bit cell outside the heap that any thread may access, through the collector: a global
// handle, a class's hold on its mirror, an entry of a weak table.
typedef size_t MoltGlobalSlot;

// A 64-bit plain address that the VM uses without a barrier: in a frame, a local handle, a lock
// stack or a compiled method's constants.
typedef size_t MoltPlainSlot;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_PlainSlot {
  const MoltPlainSlot *items;
  size_t count;
} MoltList_PlainSlot;

// The bytes of a space, or of the whole heap.
typedef struct MoltUsage {
  // Taken by objects, dead or alive, and by threads' allocation buffers.
  size_t used;
  // Available without growing.
  size_t committed;
  // The most that it can grow to.
  size_t max;
} MoltUsage;

// A named part of the heap.
typedef struct MoltSpaceUsage {
  // The name, such as `Eden`.
  MoltText name;
  // Its size.
  struct MoltUsage usage;
} MoltSpaceUsage;

// A closure that the callee may run until it returns.
typedef struct MoltCallback_SpaceUsage {
  // The first argument of `call`.
  void *state;
  // Runs the closure.
  void (*call)(void *state, const struct MoltSpaceUsage *argument);
} MoltCallback_SpaceUsage;

// A bitmap with one bit for each 8 bytes of heap, set where a marked object starts.
typedef struct MoltMarkDescription {
  // The heap address of the lowest bit of the first word.
  size_t heap_start;
  // The address of the bitmap's 64-bit words; zero if no region needs marks.
  size_t words;
} MoltMarkDescription;

// A byte for each line of a region, which is odd if the line is filled.
typedef uint64_t MoltLineTable;

// Where the objects of a region start.
enum MoltWalk_Tag
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // Objects and fillers lie end to end.
  MoltWalk_Contiguous,
  // The region is cut into cells of this many bytes. A free cell starts with class index zero.
  MoltWalk_Cells,
  // Marked objects lie among holes that have been filled since. In each run of lines that the table calls
  // filled, objects and fillers lie end to end. Elsewhere only marked objects count.
  MoltWalk_Lines,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltWalk_Tag MoltWalk_Tag;
#else
typedef uint8_t MoltWalk_Tag;
#endif // __STDC_VERSION__ >= 202311L

typedef struct MoltWalk {
  MoltWalk_Tag tag;
  union {
    struct {
      size_t cells;
    };
    struct {
      MoltLineTable lines;
    };
  };
} MoltWalk;

// A range of the heap that is in one state.
typedef struct MoltRegionDescription {
  // The region's space or state, such as `Eden`.
  MoltText name;
  // The first address.
  size_t start;
  // The end of the part that holds objects.
  size_t top;
  // The end of the region.
  size_t end;
  // Below this address only marked objects count: the others may have lost their class, or refer
  // to freed memory. Equal to `start` when every object is sound.
  size_t marked_below;
  // Where objects start.
  struct MoltWalk walk;
} MoltRegionDescription;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_RegionDescription {
  const struct MoltRegionDescription *items;
  size_t count;
} MoltList_RegionDescription;

// The whole heap.
typedef struct MoltHeapDescription {
  // [`HeapDescription::VERSION`] when it was written.
  uint32_t version;
  // How slots are decoded.
  struct MoltEncoding encoding;
  // Whether a slot may refer to an abandoned copy, whose header leads to the current one.
  bool forwarding;
  // The marks that regions refer to.
  struct MoltMarkDescription marks;
  // The regions, in address order.
  struct MoltList_RegionDescription regions;
} MoltHeapDescription;
// Changes whenever the layout or meaning of the description does.
#define MoltHeapDescription_VERSION 1

// A closure that the callee may run until it returns.
typedef struct MoltCallback_HeapDescription {
  // The first argument of `call`.
  void *state;
  // Runs the closure.
  void (*call)(void *state, const struct MoltHeapDescription *argument);
} MoltCallback_HeapDescription;

// The memory pool that a space is part of.
typedef struct MoltPoolName {
  // The name that [`Collector::each_space`](crate::Collector::each_space) reports.
  MoltText space;
  // Such as `G1 Old Gen`. Several spaces may share one.
  MoltText name;
  // It decides `jstat`'s column, and which thresholds the pool takes.
  MoltPoolRole role;
} MoltPoolName;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_PoolName {
  const struct MoltPoolName *items;
  size_t count;
} MoltList_PoolName;

// A `GarbageCollectorMXBean`.
typedef struct MoltBeanName {
  // It covers the cycles whose names, in [`Event::CycleBegin`](crate::Event::CycleBegin), start with this.
  MoltText cycles;
  // Such as `G1 Young Generation`.
  MoltText name;
  // It also decides `jstat`'s column.
  MoltBeanRole role;
} MoltBeanName;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_BeanName {
  const struct MoltBeanName *items;
  size_t count;
} MoltList_BeanName;

// A collector's pools and beans under `--hotspot-names`.
typedef struct MoltHotSpotNames {
  // A space that is left out is an old pool of its own name.
  struct MoltList_PoolName pools;
  // With none, one bean of the collector's name counts all cycles as full ones.
  struct MoltList_BeanName beans;
} MoltHotSpotNames;

// An object that has moved.
typedef struct MoltMove {
  // Where it was. The description has no object there, or another one.
  MoltObject from;
  // Where it is.
  MoltObject to;
} MoltMove;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_Move {
  const struct MoltMove *items;
  size_t count;
} MoltList_Move;

// Forwarding that is kept outside the heap.
typedef struct MoltMoves {
  // Only a slot that has one of these colour bits lags behind. With none, every reference may.
  uint64_t stale_colours;
  // Ascending by `from`.
  struct MoltList_Move moves;
} MoltMoves;

// A closure that the callee may run until it returns.
typedef struct MoltCallback_Moves {
  // The first argument of `call`.
  void *state;
  // Runs the closure.
  void (*call)(void *state, const struct MoltMoves *argument);
} MoltCallback_Moves;

// Some of the [collector's bits](crate::Header::COLLECTOR_MASK) of a header, as a number that an inspector shows.
typedef struct MoltHeaderField {
  // What the number is, such as `count`.
  MoltText name;
  // Its bits, which adjoin.
  uint64_t mask;
} MoltHeaderField;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_HeaderField {
  const struct MoltHeaderField *items;
  size_t count;
} MoltList_HeaderField;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_GlobalSlot {
  const MoltGlobalSlot *items;
  size_t count;
} MoltList_GlobalSlot;

// Receives roots. Only `is_tenured` may be null.
typedef struct MoltVisitorTable {
  // The size of this struct.
  size_t size;
  void *state;
  void (*visit_plain)(void *state, struct MoltList_PlainSlot slots);
  void (*visit_global)(void *state, struct MoltList_GlobalSlot slots);
  bool (*is_tenured)(void *state, MoltObject object);
  // If null, constants go to `visit_plain`.
  void (*visit_constants)(void *state, struct MoltList_PlainSlot slots);
} MoltVisitorTable;

// A closure that the callee may run until it returns.
typedef struct MoltCallback_VisitorTable {
  // The first argument of `call`.
  void *state;
  // Runs the closure.
  void (*call)(void *state, const struct MoltVisitorTable *argument);
} MoltCallback_VisitorTable;

// A collector. It must have `allocate`, `collect`, `each_space` and `describe_heap`. Any other entry may
// be null, which suits a collector without barriers.
typedef struct MoltCollectorTable {
  // The size of this struct.
  size_t size;
  void *state;
  struct MoltEncoding encoding;
  MoltCapabilities capabilities;
  struct MoltFastPathLists fast_paths;
  // Frees the collector and its heap.
  void (*destroy)(void *state);
  void (*start)(void *state);
  void (*shut_down)(void *state);
  void (*attach)(void *state, const struct MoltMutator *mutator);
  void (*detach)(void *state, const struct MoltMutator *mutator);
  MoltObject (*allocate)(void *state, const struct MoltMutator *mutator, struct MoltAllocation request);
  void (*collect)(void *state, const struct MoltMutator *mutator, MoltCause cause);
  MoltObject (*load)(void *state,
                     const struct MoltMutator *mutator,
                     MoltObject holder,
                     MoltHeapSlot slot,
                     MoltAccess access);
  void (*store)(void *state,
                const struct MoltMutator *mutator,
                MoltObject holder,
                MoltHeapSlot slot,
                MoltObject value);
  void (*initialise)(void *state,
                     const struct MoltMutator *mutator,
                     MoltObject holder,
                     MoltHeapSlot slot,
                     MoltObject value);
  void (*clear_referent)(void *state, const struct MoltMutator *mutator, MoltObject holder, MoltHeapSlot slot);
  MoltObject (*compare_exchange)(void *state,
                                 const struct MoltMutator *mutator,
                                 MoltObject holder,
                                 MoltHeapSlot slot,
                                 MoltObject expected,
                                 MoltObject value);
  MoltObject (*swap)(void *state,
                     const struct MoltMutator *mutator,
                     MoltObject holder,
                     MoltHeapSlot slot,
                     MoltObject value);
  void (*copy_elements)(void *state,
                        const struct MoltMutator *mutator,
                        MoltObject source,
                        MoltHeapSlot from,
                        MoltObject target,
                        MoltHeapSlot to,
                        size_t count);
  void (*clone_fields)(void *state,
                       const struct MoltMutator *mutator,
                       const struct MoltLayout *layout,
                       MoltObject source,
                       MoltObject target);
  MoltObject (*load_global)(void *state,
                            const struct MoltMutator *mutator,
                            MoltGlobalSlot slot,
                            MoltAccess access);
  void (*store_global)(void *state,
                       const struct MoltMutator *mutator,
                       MoltGlobalSlot slot,
                       MoltObject value,
                       MoltAccess access);
  void (*release_global)(void *state, MoltGlobalSlot slot, MoltAccess access);
  uint64_t (*barrier_call)(void *state,
                           const struct MoltMutator *mutator,
                           uint8_t routine,
                           uint64_t first,
                           uint64_t second);
  bool (*pin)(void *state, const struct MoltMutator *mutator, MoltObject object);
  void (*unpin)(void *state, const struct MoltMutator *mutator, MoltObject object);
  void (*mount_continuation)(void *state, const struct MoltMutator *mutator, MoltObject owner);
  void (*unmount_continuation)(void *state, const struct MoltMutator *mutator, MoltObject owner);
  void (*repair_thread)(void *state, const struct MoltMutator *mutator);
  void (*register_code)(void *state, const struct MoltMutator *mutator, struct MoltList_PlainSlot constants);
  void (*unregister_code)(void *state, struct MoltList_PlainSlot constants);
  bool (*repair_code)(void *state, const struct MoltMutator *mutator, struct MoltList_PlainSlot constants);
  // The spaces' names last as long as the collector.
  void (*each_space)(void *state, struct MoltCallback_SpaceUsage visit);
  void (*describe_heap)(void *state, struct MoltCallback_HeapDescription visit);
  // Its lists may be empty, and last as long as the collector.
  struct MoltHotSpotNames hotspot_names;
  // If it is empty, there is none.
  struct MoltList_Op initialising_path;
  void (*describe_moves)(void *state, struct MoltCallback_Moves visit);
  // It may be empty, and lasts as long as the collector.
  struct MoltList_HeaderField header_fields;
  void (*repair_frames)(void *state, const struct MoltMutator *mutator, struct MoltCallback_VisitorTable scan);
} MoltCollectorTable;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_u64 {
  const uint64_t *items;
  size_t count;
} MoltList_u64;

// What the command line says about the heap. Zero leaves a choice to the collector.
typedef struct MoltSettings {
  // The size of this struct.
  size_t size;
  size_t max_bytes;
  size_t initial_bytes;
  size_t young_bytes;
  uint32_t workers;
  bool wide_slots;
  bool verify;
  // The value of each declared option, in order.
  struct MoltList_u64 options;
} MoltSettings;

// A pointer that other threads may write.
typedef const struct MoltLayout *MoltAtomicPtr_Layout;

// The VM's array of layouts by class index. It never moves, and an index is reused only after
// [`Step::FreeClasses`](crate::Step::FreeClasses).
typedef const MoltAtomicPtr_Layout *MoltClassTable;
// How many indices a header can express.
#define MoltClassTable_CAPACITY (1 << (64 - MoltHeader_CLASS_SHIFT))
// The class index of an 8-byte gap. Index zero is never used, so zeroed memory is no object.
#define MoltClassTable_FILLER_WORD 1
// The class index of a larger gap, shaped as an array of 8-byte elements.
#define MoltClassTable_FILLER_ARRAY 2
// The lowest index of a Java class.
#define MoltClassTable_FIRST_CLASS 3

// A closure that the callee may run until it returns.
typedef struct MoltCallback_Mutator {
  // The first argument of `call`.
  void *state;
  // Runs the closure.
  void (*call)(void *state, const struct MoltMutator *argument);
} MoltCallback_Mutator;

// The delegate's handle to one pass over one kind of roots.
typedef uint64_t MoltRootWalk;

// How much work a resumable call may do. A unit is roughly one slot or table entry.
typedef uint64_t MoltBudget;
// Enough for any call to finish.
#define MoltBudget_UNLIMITED UINT64_MAX

// The delegate's handle to one determination of liveness. Two can be open at once, as when a young
// collection interrupts concurrent marking.
typedef uint64_t MoltTrace;

// What a trace covers.
typedef struct MoltTraceSpec {
  // The cycle under which the delegate logs what it clears and unloads.
  uint64_t cycle;
  // Why the cycle runs. [`Cause::LastResort`] clears every soft reference.
  MoltCause cause;
  // The mode in which the trace walks roots. Only [`RootMode::Unloading`] unloads classes.
  MoltRootMode mode;
  // How many workers take part; they are numbered from zero.
  uint32_t workers;
  // How much of the maximum heap was free after the last collection. Soft references may stay
  // unused for longer when there is more.
  size_t free_bytes;
} MoltTraceSpec;

// One worker's view of a finished marking. No entry may be null.
typedef struct MoltTracerTable {
  // The size of this struct.
  size_t size;
  void *state;
  // Keeps alive what it visits.
  const struct MoltVisitorTable *visitor;
  MoltObject (*survivor)(void *state, MoltObject object);
  MoltFate (*refresh_global)(void *state, MoltGlobalSlot slot);
  MoltFate (*refresh_field)(void *state, MoltObject holder, MoltHeapSlot slot);
  void (*keep_field)(void *state, MoltObject holder, MoltHeapSlot slot);
  void (*store_field)(void *state, MoltObject holder, MoltHeapSlot slot, MoltObject value);
  MoltObject (*swap_global)(void *state, MoltGlobalSlot slot, MoltObject value);
} MoltTracerTable;

// Nanoseconds: a duration, or a time on the clock of [`Delegate::now`](crate::Delegate::now).
typedef uint64_t MoltNanos;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_SpaceUsage {
  const struct MoltSpaceUsage *items;
  size_t count;
} MoltList_SpaceUsage;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_Nanos {
  const MoltNanos *items;
  size_t count;
} MoltList_Nanos;

// Something that the workers of a phase count, such as scanned cards.
typedef struct MoltWorkItem {
  // What is counted.
  MoltText name;
  // The count, by worker.
  struct MoltList_u64 counts;
} MoltWorkItem;

// A `&[T]` laid out as a pointer and a count.
typedef struct MoltList_WorkItem {
  const struct MoltWorkItem *items;
  size_t count;
} MoltList_WorkItem;

// One entry of the stream. `cycle` numbers collections from zero; cycles may overlap.
enum MoltEvent_Tag
#if __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // __STDC_VERSION__ >= 202311L
 {
  // A cycle, such as `Young` or `Full`, begins with the heap's spaces in this state.
  MoltEvent_CycleBegin,
  // A phase has ended. A phase at `depth` 1 is part of the next one reported at depth 0, and so
  // on. `worker_times` and `items` are empty unless workers shared the phase.
  MoltEvent_Phase,
  // A figure of the cycle, such as `promoted_bytes`.
  MoltEvent_Counter,
  // A pause has ended. `duration` runs from the request to stop, so it includes
  // `time_to_safepoint`. `before` and `after` are the whole heap.
  MoltEvent_Pause,
  // A cycle has ended, with the heap's spaces in this state. It is the cycle's last event.
  MoltEvent_CycleEnd,
};
#if __STDC_VERSION__ >= 202311L
typedef enum MoltEvent_Tag MoltEvent_Tag;
#else
typedef uint8_t MoltEvent_Tag;
#endif // __STDC_VERSION__ >= 202311L

typedef struct MoltEvent_MoltCycleBegin_Body {
  uint64_t cycle;
  MoltText name;
  MoltCause cause;
  struct MoltList_SpaceUsage spaces;
} MoltEvent_MoltCycleBegin_Body;

typedef struct MoltEvent_MoltPhase_Body {
  uint64_t cycle;
  MoltText name;
  uint32_t depth;
  bool concurrent;
  MoltNanos start;
  MoltNanos duration;
  struct MoltList_Nanos worker_times;
  struct MoltList_WorkItem items;
} MoltEvent_MoltPhase_Body;

typedef struct MoltEvent_MoltCounter_Body {
  uint64_t cycle;
  MoltText name;
  uint64_t value;
} MoltEvent_MoltCounter_Body;

typedef struct MoltEvent_MoltPause_Body {
  uint64_t cycle;
  MoltText name;
  MoltCause cause;
  MoltNanos start;
  MoltNanos duration;
  MoltNanos time_to_safepoint;
  struct MoltUsage before;
  struct MoltUsage after;
} MoltEvent_MoltPause_Body;

typedef struct MoltEvent_MoltCycleEnd_Body {
  uint64_t cycle;
  struct MoltList_SpaceUsage spaces;
} MoltEvent_MoltCycleEnd_Body;

typedef struct MoltEvent {
  MoltEvent_Tag tag;
  union {
    MoltEvent_MoltCycleBegin_Body cycle_begin;
    MoltEvent_MoltPhase_Body phase;
    MoltEvent_MoltCounter_Body counter;
    MoltEvent_MoltPause_Body pause;
    MoltEvent_MoltCycleEnd_Body cycle_end;
  };
} MoltEvent;

// The VM. No entry within its size is null.
typedef struct MoltDelegateTable {
  // The size of this struct.
  size_t size;
  void *state;
  void (*stop_world)(void *state, const struct MoltMutator *requester);
  void (*resume_world)(void *state, const struct MoltMutator *requester);
  void (*block)(void *state, const struct MoltMutator *mutator, struct MoltCallback_Mutator wait);
  void (*each_mutator)(void *state, struct MoltCallback_Mutator visit);
  void (*handshake)(void *state, const struct MoltMutator *requester, struct MoltCallback_Mutator visit);
  void (*arm_thread_repair)(void *state);
  void (*arm_code_barriers)(void *state);
  MoltRootWalk (*begin_roots)(void *state, MoltRootKind kind, MoltRootMode mode);
  MoltProgress (*walk_roots)(void *state,
                             MoltRootWalk walk,
                             const struct MoltVisitorTable *visitor,
                             MoltBudget *budget);
  void (*end_roots)(void *state, MoltRootWalk walk);
  void (*scan_mutator)(void *state,
                       const struct MoltMutator *mutator,
                       MoltRootMode mode,
                       const struct MoltVisitorTable *visitor);
  void (*scan_continuation)(void *state,
                            MoltObject owner,
                            MoltRootMode mode,
                            const struct MoltVisitorTable *visitor);
  bool (*wants_unloading)(void *state, MoltCause cause);
  MoltTrace (*begin_trace)(void *state, const struct MoltTraceSpec *spec);
  bool (*discover)(void *state, MoltTrace trace, uint32_t worker, MoltObject reference);
  MoltProgress (*run_step)(void *state,
                           MoltTrace trace,
                           MoltStep step,
                           const struct MoltTracerTable *tracer,
                           MoltBudget *budget);
  void (*end_trace)(void *state, MoltTrace trace);
  void (*verify)(void *state, MoltText phase, const struct MoltHeapDescription *heap);
  MoltNanos (*now)(void *state);
  void (*report)(void *state, const struct MoltEvent *event);
  void (*breakpoint)(void *state, MoltText name);
  bool (*wants_breakpoint)(void *state, MoltText name);
  MoltNanos (*try_stop_world)(void *state, MoltNanos patience);
  void (*report_stall)(void *state, MoltStall stall, MoltNanos start);
  void (*scan_newest_frames)(void *state,
                             const struct MoltMutator *mutator,
                             MoltRootMode mode,
                             const struct MoltVisitorTable *visitor);
  MoltProgress (*scan_older_frames)(void *state, const struct MoltVisitorTable *visitor, MoltBudget *budget);
} MoltDelegateTable;

// A closure that the callee may run until it returns.
typedef struct MoltCallback_Text {
  // The first argument of `call`.
  void *state;
  // Runs the closure.
  void (*call)(void *state, const MoltText *argument);
} MoltCallback_Text;

// A plugin's introduction.
typedef struct MoltPlugin {
  // The size of this struct.
  size_t size;
  // The `ABI_VERSION` that the plugin was built with.
  uint32_t version;
  // The collector's name in logs.
  MoltText name;
  // One line for `--list-gcs`.
  MoltText summary;
  struct MoltList_PluginOption options;
  // Reserves the heap, and returns a table that lasts until its `destroy`. Or it tells `refuse` why
  // not, in one line, and returns null. The delegate's table lasts as long as the collector.
  const struct MoltCollectorTable *(*create)(const struct MoltSettings *settings,
                                             MoltClassTable classes,
                                             const struct MoltDelegateTable *delegate,
                                             struct MoltCallback_Text refuse);
} MoltPlugin;

// The header of the object to allocate.
#define MoltHEADER 0

// Its aligned size in bytes, below 2^35.
#define MoltSIZE 1

// The object that is accessed.
#define MoltHOLDER 0

// The address of the slot that is accessed.
#define MoltSLOT 1

// The object to store.
#define MoltVALUE 2

// The object that the slot must refer to.
#define MoltEXPECTED 3



// The kinds that marking starts from.
#define MoltRootKind_STRONG { MoltRootKind_Threads, MoltRootKind_VmHandles, MoltRootKind_JniHandles, MoltRootKind_Classes, MoltRootKind_Code, }

// The kinds to walk when objects have moved after marking.
#define MoltRootKind_ALL { MoltRootKind_Threads, MoltRootKind_VmHandles, MoltRootKind_JniHandles, MoltRootKind_Classes, MoltRootKind_Code, MoltRootKind_WeakTables, }

// The steps that run between marking and any compaction or sweeping.
#define MoltStep_AFTER_MARKING { MoltStep_SoftReferences, MoltStep_WeakReferences, MoltStep_FinalReferences, MoltStep_PhantomReferences, MoltStep_EnqueueReferences, MoltStep_WeakTables, MoltStep_UnlinkClasses, }

/* The one symbol that a plugin exports. Its result lasts for as long as the library is loaded. */
const MoltPlugin *molt_plugin(const MoltHost *host);

/* A MoltText from a string literal. */
#define MOLT_TEXT(literal) {(const uint8_t *)(literal), sizeof(literal) - 1}
