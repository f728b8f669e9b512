#include "io/input/input_request.h"

namespace vmfit::input {

Result<manifest::Parameters> InputRequest::templateParameters() const {
  manifest::Parameters values;
  for (const std::string& parameter : parameters) {
    const auto equals = parameter.find('=');
    if (equals == 0 || equals == std::string::npos) return fail("-p takes NAME=VALUE");
    values[parameter.substr(0, equals)] = parameter.substr(equals + 1);
  }
  return values;
}

}  // namespace vmfit::input
