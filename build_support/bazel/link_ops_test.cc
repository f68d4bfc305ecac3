// A C++ program that depends on //:ops has the ops and their kernels without loading a library.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <zstd.h>

#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace {

constexpr char kOp[] = "DataOps>ParseExample";

TEST(LinkOps, RegistersTheOp) {
  const tensorflow::OpDef* definition = nullptr;
  EXPECT_TRUE(tensorflow::OpRegistry::Global()->LookUpOpDef(kOp, &definition).ok());
}

TEST(LinkOps, RegistersTheKernel) {
  EXPECT_EQ(tensorflow::GetRegisteredKernelsForOp(kOp).kernel_size(), 1);
}

TEST(LinkOps, KeepsTheCodecsApartFromTensorFlows) {
  EXPECT_EQ(ZSTD_versionNumber(), ZSTD_VERSION_NUMBER);
  EXPECT_NE(dlsym(RTLD_DEFAULT, "ZSTD_decompressStream"),
            reinterpret_cast<void*>(&ZSTD_decompressStream));
}

}  // namespace
