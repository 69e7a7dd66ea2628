#pragma once

/// Marks the names that a shared build exports. Everything else is hidden.
#ifdef GRAMFIT_SHARED
#define GRAMFIT_API __attribute__((visibility("default")))
#else
#define GRAMFIT_API
#endif
