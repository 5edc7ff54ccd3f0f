/* Stands for libjvm.so, which the script knows by its name. */
int empty;
