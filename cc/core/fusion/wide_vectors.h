// Compiles a loop a second time for AVX2, and chooses at run time. For loops.cc and resize.cc.
#ifndef CC_CORE_FUSION_WIDE_VECTORS_H_
#define CC_CORE_FUSION_WIDE_VECTORS_H_

namespace dataops::fusion {

#if defined(__x86_64__)
// Not with FMA, which would round otherwise than TensorFlow does.
template <typename Work>
__attribute__((target("avx2"), flatten)) bool RunWithAvx2(Work work) {
  return work();
}
#endif

template <typename Work>
bool WithWideVectors(Work work) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return RunWithAvx2(work);
#endif
  return work();
}

}  // namespace dataops::fusion

#endif  // CC_CORE_FUSION_WIDE_VECTORS_H_
