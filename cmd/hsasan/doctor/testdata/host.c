// A program or library that defines the function named by -DSYMBOL.
#ifdef SYMBOL
void SYMBOL(void) {}
#endif

int main(void) { return 0; }
