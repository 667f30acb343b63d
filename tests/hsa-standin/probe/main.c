// Picks the mode, and gives it a dispatch log of its own.
#include "probe.h"

static void remove_log(void) { unlink(log_path); }

int main(int argc, char **argv) {
  static const struct { const char *name; void (*run)(void); } modes[] = {
      {"selftest", selftest}, {"attributes", attributes},
      {"verdicts", verdicts}, {"occupancy", occupancy}};
  for (size_t i = 0; argc == 2 && i < COUNT(modes); i++) {
    if (strcmp(argv[1], modes[i].name)) continue;
    REQUIRE(chdir(getenv("TMPDIR") ?: P_tmpdir) == 0 && mkstemp(log_path) >= 0);
    atexit(remove_log);
    setenv("HSA_STANDIN_LOG", log_path, 1);
    modes[i].run();
    return 0;
  }
  fputs("usage: probe selftest|attributes|verdicts|occupancy\n", stderr);
  return 2;
}
