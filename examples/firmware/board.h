/* Prints on the debugger's console. */
void print(const char *text);
