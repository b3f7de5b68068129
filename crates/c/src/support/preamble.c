#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the weights are little-endian"
#endif
#if PTRDIFF_MAX < $REACH
#error "the program's addresses or indices are too large for this machine"
#endif
#ifdef __FAST_MATH__
#error "the code relies on infinities and NaN, so compile it without -ffast-math"
#endif

$TILES
/* Steps stay apart, so that their frames don't add up. The arena's bytes change their type from step to step, so
 * elements may alias anything, and no access to memory may move past a FENCE. */
#ifdef __GNUC__
#define APART static __attribute__((noinline))
#define ELEMENT __attribute__((may_alias))
#define FENCE() __asm__ __volatile__("" : : : "memory")
#define FORGET(variable) __asm__ __volatile__("" : "+r"(variable))
#else
#define APART static
#define ELEMENT
#define FENCE() ((void)0)
#define FORGET(variable) ((void)0)
#endif

#define WEIGHTS $WEIGHTS
#define ARENA(byte) ((void *)((u8 *)arena + (byte)))
#define WEIGHT(byte) ((WEIGHTS)((u8 *)weights + (byte)))
#define TRY(call) do { int code = (call); if (code != @MODEL_OK) return code; } while (0)

typedef ptrdiff_t idx;
typedef uint16_t ELEMENT f16;
typedef uint16_t ELEMENT bf16;
typedef float ELEMENT f32;
typedef double ELEMENT f64;
typedef int8_t ELEMENT i8;
typedef int16_t ELEMENT i16;
typedef int32_t ELEMENT i32;
typedef int64_t ELEMENT i64;
typedef uint8_t ELEMENT u8;
typedef uint16_t ELEMENT u16;
typedef uint32_t ELEMENT u32;
typedef uint64_t ELEMENT u64;
