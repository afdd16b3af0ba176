# Writes spatstat.csv: cross K for the patterns that test_pair_correlation.py rebuilds.
# Run in this folder: Rscript spatstat.R
suppressMessages(library(spatstat))
i <- 1:400
x <- 100 * ((i * i * 7919) %% 1000003 * 618034) %% 1000003 / 1000003
y <- 60 * ((i * i * 104729) %% 1000003 * 414214) %% 1000003 / 1000003
holed <- owin(poly = list(list(x = c(0, 100, 100, 55, 0), y = c(0, 0, 60, 35, 60)),
                          list(x = c(20, 25, 40), y = c(10, 30, 15))))
rows <- NULL
for (shape in c("rectangle", "holed")) {
  window <- if (shape == "holed") holed else owin(c(0, 100), c(0, 60))
  keep <- inside.owin(x, y, window)
  points <- ppp(x[keep], y[keep], window = window, marks = factor(ifelse(i %% 3 == 0, "A", "B")[keep]))
  r <- seq(0, 20, 0.25)
  for (correction in c("none", "isotropic", "translation")) {
    own <- split(points)
    curves <- list(
      cross = Kcross(points, "A", "B", r = r, correction = correction),
      same = Kest(own$B, r = r, correction = correction),
      inhomogeneous = Kcross.inhom(points, "A", "B", 0.01 + own$A$x / 5000, 0.01 + own$B$x / 5000,
                                   r = r, correction = correction))
    for (kind in names(curves)) {
      at <- c(13, 41, 80)
      rows <- rbind(rows, data.frame(shape, correction, kind, radius = r[at], k = curves[[kind]][[3]][at]))
    }
  }
}
write.csv(rows, "spatstat.csv", row.names = FALSE, quote = FALSE)
