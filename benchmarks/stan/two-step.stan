functions {
  real log_likelihood(vector x, array[] int choice, array[] int observation, array[] int stimulus, data vector pay,
                      data array[] vector input) {
    real model_based = inv_logit(x[1]), rate = inv_logit(x[2]), eligibility = inv_logit(x[3]);
    real rationality = exp(x[4]), second_rationality = exp(x[5]);
    matrix[3, 2] value = rep_matrix(0.5, 3, 2);
    vector[size(choice)] lead;
    int pairing = 0, last = 0;
    for (trial in 1 : size(choice) %/% 2) {
      int t = 2 * trial - 1, first = choice[t] + 1, place = observation[t], second = choice[t + 1] + 1;
      real planned = 0.4 * ((pairing > 0) - (pairing < 0))
        * (fmax(value[3, 1], value[3, 2]) - fmax(value[2, 1], value[2, 2]));
      real learned = value[1, 2] - value[1, 1], expected = value[place, second], error = pay[t + 1] - expected;
      lead[t] = rationality * (learned + model_based * (planned - learned)) + x[6] * last;
      lead[t + 1] = second_rationality * (value[place, 2] - value[place, 1]);
      value[1, first] += rate * (expected - value[1, first] + eligibility * error);
      value[place, second] += rate * error;
      pairing += place - 1 == first ? 1 : -1;
      last = 2 * choice[t] - 1;
    }
    return bernoulli_logit_lpmf(choice | lead);
  }
}
#include population.stan
