#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace lineal {

/// The parts as one text, with numbers to six digits.
template <class... Parts>
[[nodiscard]] [[gnu::cold]] std::string message(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

/// Throws std::invalid_argument with these parts unless the condition holds.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) throw std::invalid_argument(message(parts...));
}

}  // namespace lineal
