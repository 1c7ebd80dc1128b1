"""From a public call's arguments to the C++ library, or to the framework that is tracing it."""
