#pragma once

/// Marks the names that a shared build exports. Everything else is hidden.
#ifndef GRAMFIT_SHARED
#define GRAMFIT_API
#elif !defined(_WIN32)
#define GRAMFIT_API __attribute__((visibility("default")))
#elif defined(GRAMFIT_EXPORTS)
#define GRAMFIT_API __declspec(dllexport)
#else
#define GRAMFIT_API __declspec(dllimport)
#endif
