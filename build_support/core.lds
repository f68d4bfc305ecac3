/* What the kernels and the bindings may use: the namespace dataops, with its types' tables. */
{
  global: _ZN7dataops*; _ZNK7dataops*; _ZNO7dataops*; _ZT?N7dataops*;
  local: *;
};
