// What mozjpeg's build would generate about the compiler.

#define BUILD "corpus"
#define PACKAGE_NAME "mozjpeg"
#define VERSION "0"
#define INLINE inline __attribute__((always_inline))
#define HIDDEN __attribute__((visibility("hidden")))
#define THREAD_LOCAL __thread
#define FALLTHROUGH
#define SIZEOF_SIZE_T __SIZEOF_SIZE_T__
#define HAVE_BUILTIN_CTZL 1
