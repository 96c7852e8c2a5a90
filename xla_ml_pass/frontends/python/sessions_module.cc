// The environment's sessions inside Python's own process.

#include "pybind11/pybind11.h"
#include "xla_ml_pass/frontends/env/sessions.h"

namespace xla_ml {
namespace {

namespace py = pybind11;

std::unique_ptr<Responder> Create() {
  static const auto* const problem = new Problem(CpuProblem());
  return MakeSessions(*problem);
}

py::bytes Handle(Responder& sessions, const std::string& request) {
  std::string answer;
  {
    const py::gil_scoped_release unlocked;
    answer = AnswerJson(request, [&](const Json::Value& parsed) {
      return sessions.Handle(parsed).value_or(
          absl::InvalidArgumentError("this is no request about a session"));
    });
  }
  return answer;
}

}  // namespace

PYBIND11_MODULE(_sessions, module) {
  py::class_<Responder>(module, "Sessions")
      .def(py::init(&Create))
      .def("handle", &Handle, "Answers a request in JSON with another.");
}

}  // namespace xla_ml
