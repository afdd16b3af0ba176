# Writes fdrtool.csv: R's fdrtool on the families that test_ranks_and_fdr.py rebuilds.
# Run in this folder: Rscript fdrtool.R
library(fdrtool)
families <- expand.grid(n = c(40, 300, 5000), signal = c(0, 0.2, 0.8), digits = c(2, 3, 15))
rows <- lapply(seq_len(nrow(families)), function(f) with(families[f, ], {
  i <- seq_len(n)
  u <- ((i * i * (7919 + 2 * f)) %% 1000003 * 618034) %% 1000003 / 1000003
  p <- ifelse(i <= signal * n, u * u * u * u * u * u, u)
  p <- sort(floor(p * 10^digits) / 10^digits)
  fit <- suppressWarnings(fdrtool(p, statistic = "pvalue", plot = FALSE, verbose = FALSE))
  rank <- ceiling(n * c(0.01, 0.1, 0.2, 0.5, 0.9))
  data.frame(family = f, n, signal, digits, rank, null_share = signif(fit$param[1, "eta0"], 8),
             q = signif(fit$qval[rank], 8), local = signif(fit$lfdr[rank], 8), row.names = NULL)
}))
write.csv(do.call(rbind, rows), "fdrtool.csv", row.names = FALSE, quote = FALSE)
