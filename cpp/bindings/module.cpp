#include "convert.hpp"

PYBIND11_MODULE(_native, module) {
  using lineal::bindings::Registration;
  for (const Registration* entry = Registration::first; entry != nullptr; entry = entry->next) {
    entry->bind(module);
  }
}
