int main(void) {
  int result = 1;
#pragma omp target map(from : result)
  result = 0;
  return result;
}
