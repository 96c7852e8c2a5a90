#ifndef XLA_ML_PASS_FRONTENDS_CLI_LISTINGS_H_
#define XLA_ML_PASS_FRONTENDS_CLI_LISTINGS_H_

#include <string>

#include "xla_ml_pass/driver/problem.h"
#include "xla_ml_pass/frontends/cli/options.h"

namespace xla_ml {

// What --help or a --list flag asks for; empty if there is none.
std::string Listing(const Options& options, const Problem& problem);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_CLI_LISTINGS_H_
