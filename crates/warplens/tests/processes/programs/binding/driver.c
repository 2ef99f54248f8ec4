// A driver with one function, which fails with a status that shows that it was reached.
int cuCtxSetLimit(int limit, unsigned long value) { return limit + (int)value; }
