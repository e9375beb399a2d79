// Finds every match of several patterns, by backtracking and with the DFA matcher.

#include "pcre2.h"
#include "driver.h"

// The DFA matcher is slower, so it gets a quarter of the subject. It has no back references.
static void search(const char *pattern, const uint8_t *subject, size_t size) {
  int error, workspace[1000];
  PCRE2_SIZE error_offset;
  pcre2_code *code =
      pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &error, &error_offset, NULL);
  CHECK(code);
  pcre2_match_data *match = pcre2_match_data_create(8, NULL);
  CHECK(match);
  const PCRE2_SIZE *span = pcre2_get_ovector_pointer(match);
  for (PCRE2_SIZE at = 0; pcre2_match(code, subject, size, at, 0, match, NULL) > 0; at = span[1])
    sum_word(span[0]);

  uint32_t back_references;
  CHECK(pcre2_pattern_info(code, PCRE2_INFO_BACKREFMAX, &back_references) == 0);
  if (back_references == 0)
    for (PCRE2_SIZE at = 0; pcre2_dfa_match(code, subject, size / 4, at, 0, match, NULL, workspace,
                                            LENGTH(workspace)) > 0;
         at = span[1])
      sum_word(span[0]);
  pcre2_match_data_free(match);
  pcre2_code_free(code);
}

int main(int argc, char **argv) {
  enum { TEXT_SIZE = 1 << 20, LOG_SIZE = 1 << 19 };
  if (is_training(argc, argv)) {
    const uint8_t *log = make_log(LOG_SIZE);
    search("(\\d{1,3})(?:\\.\\d{1,3}){3}", log, LOG_SIZE);
    search("(?i)\\b(post|delete) /\\w+(/\\w+)?", log, LOG_SIZE);
    search("id=[0-9a-f]*([0-9a-f])\\1", log, LOG_SIZE);
    search("(?m)^\\d+ \\S+ GET .*? 404$", log, LOG_SIZE);
  } else {
    const uint8_t *text = make_text(TEXT_SIZE);
    search("\\b(\\w+)\\s+\\1\\b", text, TEXT_SIZE);
    search("[a-z]+(?:ion|est|ate)\\b", text, TEXT_SIZE);
    search("(?i)\\b(the|and|tea|sat|not)\\w*", text, TEXT_SIZE);
    search("\\d{3,}\\s+[a-m]+", text, TEXT_SIZE);
    search("(?m)^(\\w+ ){3,6}\\w*e$", text, TEXT_SIZE);
    search("(?<=e)[^aeiou\\s]{2,}?(?=t)", text, TEXT_SIZE);
  }
  return print_checksum();
}
