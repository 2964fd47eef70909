// The population of docs/inference.md. Each task's program defines `log_likelihood`, and then includes this.
data {
  int people, trials, size, inputs;
  array[people, trials] int choice, observation, stimulus;
  array[people] vector[trials] pay;
  array[people, inputs] vector[trials] input;
  vector[size] centre, width, log_spread_centre, spread_width, broad_scale;
  real regression_scale, outlier_share;
  int centred;
}
parameters {
  vector<offset=centre, multiplier=width>[size] location;
  vector<offset=log_spread_centre, multiplier=spread_width>[size] log_spread;
  vector<multiplier=regression_scale>[choose(size, 2)] regression;
  matrix[size, people] raw;
}
model {
  matrix[size, size] whitening = identity_matrix(size);
  int pair = 1;
  for (k in 2 : size) for (j in 1 : k - 1) {
    whitening[k, j] = -regression[pair];
    pair += 1;
  }
  matrix[size, people] x, z;
  if (centred) {
    x = raw;
    z = whitening * diag_pre_multiply(exp(-log_spread), x - rep_matrix(location, people));
    target += -people * sum(log_spread);
  } else {
    z = raw;
    x = rep_matrix(location, people) + diag_pre_multiply(exp(log_spread), mdivide_left_tri_low(whitening, z));
  }
  row_vector[people] usual = -columns_dot_self(z) / 2;
  row_vector[people] unusual = sum(log_spread) - sum(log(broad_scale))
    - columns_dot_self(diag_pre_multiply(inv(broad_scale), x - rep_matrix(centre, people))) / 2;
  location ~ normal(centre, width);
  log_spread ~ normal(log_spread_centre, spread_width);
  regression ~ normal(0, regression_scale);
  for (p in 1 : people) {
    target += log_mix(outlier_share, unusual[p], usual[p]);
    target += log_likelihood(col(x, p), choice[p], observation[p], stimulus[p], pay[p], input[p]);
  }
}
