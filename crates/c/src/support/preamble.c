#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the weights are little-endian"
#endif
#if PTRDIFF_MAX < $REACH
#error "the program's addresses or indices are too large for this machine"
#endif
#ifdef __FAST_MATH__
#error "the code relies on infinities and NaN, so compile it without -ffast-math"
#endif

/* Convolutions and matrix products take about 19 KiB of stack with tiles of 64, and 2 KiB with the slower 16. */
#ifndef @MODEL_TILE
#define @MODEL_TILE 64
#endif
#if @MODEL_TILE < 16 || @MODEL_TILE % 16
#error "@MODEL_TILE must be a multiple of 16"
#endif
#define TILE @MODEL_TILE
#define COLUMNS(type) (2 * TILE / (idx)sizeof(type))

/* Steps stay apart, so that their frames don't add up, and none sees bytes under the type that another gave them. */
#ifdef __GNUC__
#define APART static __attribute__((noinline))
#else
#define APART static
#endif

#define WEIGHTS $WEIGHTS
#define ARENA(byte) ((void *)((u8 *)arena + (byte)))
#define WEIGHT(byte) ((WEIGHTS)((u8 *)weights + (byte)))
#define TRY(call) do { int code = (call); if (code != @MODEL_OK) return code; } while (0)

typedef ptrdiff_t idx;
typedef uint16_t f16;
typedef float f32;
typedef double f64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
