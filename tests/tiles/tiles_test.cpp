#include "support/device.hpp"
