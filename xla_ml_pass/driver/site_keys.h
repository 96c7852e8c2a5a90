#ifndef XLA_ML_PASS_DRIVER_SITE_KEYS_H_
#define XLA_ML_PASS_DRIVER_SITE_KEYS_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Names sites by the structure of the module, whichever finder found them.
//
// An instruction looks like another if their opcodes and types agree, and so do
// those of their operands, a few deep, and of the bodies that they run. A key
// says what the anchor looks like, how many look so, and which of those it is.
// So it survives changes elsewhere in the program, and names nothing once a
// look-alike has come or gone. Its first half goes by the sizes of arrays too.
// The second does not, and finds the site in the same program at other sizes.
//
// Plans hold keys, so a released way to make them never changes.
class SiteKeys {
 public:
  explicit SiteKeys(const xla::HloModule& module);

  std::string Of(const Site& site) const;
  bool Names(absl::string_view key, const Site& site) const;

 private:
  using Hashes = absl::flat_hash_map<const xla::HloInstruction*, uint64_t>;

  Hashes sized_, unsized_;
  absl::flat_hash_set<uint64_t> all_sized_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_DRIVER_SITE_KEYS_H_
