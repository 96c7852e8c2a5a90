// The structs that the build makes of python/compiler/messages.py, as JSON. A
// request has its struct's name under "op".

#ifndef XLA_ML_PASS_FRONTENDS_MESSAGE_JSON_H_
#define XLA_ML_PASS_FRONTENDS_MESSAGE_JSON_H_

#include <type_traits>

#include "absl/status/statusor.h"
#include "xla_ml_pass/frontends/messages.h"

namespace xla_ml {

template <typename T>
Json::Value Encode(const T& value);
template <typename T>
void Decode(const Json::Value& json, T& value);

template <typename T>
Json::Value Encode(const std::vector<T>& items) {
  Json::Value json = Json::arrayValue;
  for (const T& item : items) json.append(Encode(item));
  return json;
}

template <typename T>
void Decode(const Json::Value& json, std::vector<T>& items) {
  for (const Json::Value& item : json) Decode(item, items.emplace_back());
}

template <typename T>
void Decode(const Json::Value& json, std::map<std::string, T>& items) {
  for (const std::string& name : json.getMemberNames())
    Decode(json[name], items[name]);
}

template <typename T>
void Decode(const Json::Value& json, std::optional<T>& value) {
  if (!json.isNull()) Decode(json, value.emplace());
}

template <typename T>
Json::Value Encode(const T& value) {
  if constexpr (std::is_constructible_v<Json::Value, T>) {
    return value;
  } else {
    Json::Value json = Json::objectValue;
    T::ForEachField(value, [&](const char* name, const auto& field) {
      json[name] = Encode(field);
    });
    return json;
  }
}

template <typename T>
void Decode(const Json::Value& json, T& value) {
  if constexpr (std::is_same_v<T, Json::Value>) {
    value = json;
  } else if constexpr (std::is_constructible_v<Json::Value, T>) {
    value = json.as<T>();
  } else {
    T::ForEachField(value, [&](const char* name, auto& field) {
      Decode(json[name], field);
    });
  }
}

// Has `handler` answer the request, if it is one of `Requests`.
template <typename... Requests, typename Handler>
std::optional<absl::StatusOr<Json::Value>> Dispatch(const Json::Value& json,
                                                    Handler& handler) {
  std::optional<absl::StatusOr<Json::Value>> answer;
  const std::string op = json["op"].asString();
  const auto try_as = [&](auto request) {
    if (op != request.kName) return;
    Decode(json, request);
    const auto reply = handler.Answer(request);
    answer = reply.ok() ? absl::StatusOr<Json::Value>(Encode(*reply))
                        : reply.status();
  };
  (try_as(Requests()), ...);
  return answer;
}

// Answers some of the requests.
class Responder {
 public:
  virtual ~Responder() = default;

  // Nothing, if the request is not its own.
  virtual std::optional<absl::StatusOr<Json::Value>> Handle(
      const Json::Value& request) = 0;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_MESSAGE_JSON_H_
