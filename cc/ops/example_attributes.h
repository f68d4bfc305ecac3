// The attributes of every op that parses Examples. ExampleLayout reads them.
#ifndef CC_OPS_EXAMPLE_ATTRIBUTES_H_
#define CC_OPS_EXAMPLE_ATTRIBUTES_H_

// Use as `REGISTER_OP(...).Input("dense_defaults: dense_types").DATAOPS_EXAMPLE_ATTRIBUTES()`.
//
// No kernel interprets `keys_digest`. TensorFlow caches eager kernels under a summary of their
// attributes that omits the middle of a long string, so two sets of keys could share one kernel.
#define DATAOPS_EXAMPLE_ATTRIBUTES()                                      \
  Attr("dense_keys: list(string) >= 0 = []")                              \
      .Attr("dense_types: list({float, int64, string}) >= 0")             \
      .Attr("dense_shapes: list(shape) >= 0 = []")                        \
      .Attr("sparse_keys: list(string) >= 0 = []")                        \
      .Attr("sparse_types: list({float, int64, string}) >= 0 = []")       \
      .Attr("ragged_keys: list(string) >= 0 = []")                        \
      .Attr("ragged_value_types: list({float, int64, string}) >= 0 = []") \
      .Attr("ragged_split_types: list({int32, int64}) >= 0 = []")         \
      .Attr("keys_digest: string = ''")

// With `sequence_example`, the attributes above describe the context, and these the feature lists.
#define DATAOPS_SEQUENCE_ATTRIBUTES()                                          \
  Attr("sequence_example: bool = false")                                       \
      .Attr("list_dense_keys: list(string) >= 0 = []")                         \
      .Attr("list_dense_types: list({float, int64, string}) >= 0 = []")        \
      .Attr("list_dense_shapes: list(shape) >= 0 = []")                        \
      .Attr("list_dense_allow_missing: list(bool) >= 0 = []")                  \
      .Attr("list_sparse_keys: list(string) >= 0 = []")                        \
      .Attr("list_sparse_types: list({float, int64, string}) >= 0 = []")       \
      .Attr("list_ragged_keys: list(string) >= 0 = []")                        \
      .Attr("list_ragged_value_types: list({float, int64, string}) >= 0 = []") \
      .Attr("list_ragged_split_types: list({int32, int64}) >= 0 = []")

#endif  // CC_OPS_EXAMPLE_ATTRIBUTES_H_
