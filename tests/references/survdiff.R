# Writes survdiff.csv: log-rank tests of the patients that test_survival.py rebuilds.
# Run in this folder: Rscript survdiff.R
library(survival)
cases <- expand.grid(n = c(12, 150), n_groups = c(2, 4), n_strata = c(1, 3), rho = c(0, 1), n_times = c(9, 1009))
cases$chisq <- sapply(seq_len(nrow(cases)), function(k) with(cases[k, ], {
  i <- seq_len(n)
  group <- i %% n_groups
  time <- 1 + (i * i * 7919 + 31 * i) %% 1000003 %% n_times + group
  event <- (i * 104729) %% 7 > 1
  stratum <- (i %/% 5) %% n_strata
  survdiff(Surv(time, event) ~ group + strata(stratum), rho = rho)$chisq
}))
write.csv(cases, "survdiff.csv", row.names = FALSE)
