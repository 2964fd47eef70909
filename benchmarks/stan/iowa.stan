functions {
  real log_likelihood(vector x, array[] int choice, array[] int observation, array[] int stimulus, data vector pay,
                      data array[] vector input) {
    real gain_rate = inv_logit(x[1]), loss_rate = inv_logit(x[2]), retention = inv_logit(-x[5]), total = 0;
    vector[4] value = rep_vector(0, 4), frequency = rep_vector(0, 4), perseverance = rep_vector(0, 4);
    for (t in 1 : size(choice)) {
      int a = choice[t] + 1, sign = (pay[t] > 0) - (pay[t] < 0);
      real rate = pay[t] >= 0 ? gain_rate : loss_rate, own = frequency[a];
      total += categorical_logit_lpmf(a | value + x[3] * frequency + x[4] * perseverance);
      value[a] += rate * (pay[t] / 100 - value[a]);
      frequency += (pay[t] >= 0 ? loss_rate : gain_rate) * (-sign / 3.0 - frequency);
      frequency[a] = own + rate * (sign - own);
      perseverance[a] = 1;
      perseverance *= retention;
    }
    return total;
  }
}
#include population.stan
