// Linear regression as a probability model. This header brings in the whole library.
#pragma once

#include "gramfit/build_info.hpp"
#include "gramfit/coefficients.hpp"
#include "gramfit/error.hpp"
#include "gramfit/estimate.hpp"
#include "gramfit/fit.hpp"
#include "gramfit/fits.hpp"
#include "gramfit/inference.hpp"
#include "gramfit/likelihood.hpp"
#include "gramfit/moments.hpp"
#include "gramfit/nesting.hpp"
#include "gramfit/noise.hpp"
#include "gramfit/options.hpp"
#include "gramfit/prior.hpp"
#include "gramfit/sparse.hpp"
#include "gramfit/views.hpp"
