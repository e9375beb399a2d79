// Stack colouring merges the arrays, and llc prints both variables in one field.
// FLAGS: -g
#include "support.h"

int main(int count, char **arguments) {
  if (count > 1) {
    char first[48];
    return *OPAQUE(&first[1]) = 1;
  } else {
    char second[48];
    OPAQUE(&second[2]);
    return *OPAQUE(&second[3]) = 0;
  }
}
