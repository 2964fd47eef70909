functions {
  real log_likelihood(vector x, array[] int choice, array[] int observation, array[] int stimulus, data vector pay,
                      data array[] vector input) {
    real curvature = exp(x[1]);
    vector[size(choice)] gamble = (pow(input[1], curvature) - exp(x[2]) * pow(-input[2], curvature)) / 2;
    return bernoulli_logit_lpmf(choice | exp(x[3]) * (gamble - pow(input[3], curvature)));
  }
}
#include population.stan
