functions {
  real log_likelihood(vector x, array[] int choice, array[] int observation, array[] int stimulus, data vector pay,
                      data array[] vector input) {
    real rate = exp(x[1]);
    vector[size(choice)] lead = input[3] ./ (1 + rate * input[4]) - input[1] ./ (1 + rate * input[2]);
    return bernoulli_logit_lpmf(choice | exp(x[2]) * lead);
  }
}
#include population.stan
