/* Ops register themselves when loaded, so only Python's entry point has to be visible. */
{
  global: PyInit_*;
  local: *;
};
