# Times one flexclust fit. Arguments: a file of doubles by row, columns, clusters, iterations, method.
# Prints the seconds and the mean distance. Exits with 3 if flexclust is not installed.
if (!suppressMessages(require(flexclust, quietly = TRUE))) quit(status = 3)
arguments <- commandArgs(trailingOnly = TRUE)
path <- arguments[1]
X <- matrix(readBin(path, "double", file.size(path) / 8), ncol = as.integer(arguments[2]), byrow = TRUE)
k <- as.integer(arguments[3])
control <- list(iter.max = as.integer(arguments[4]))
method <- arguments[5]
set.seed(1)
seconds <- system.time(
  fit <- if (method == "neuralgas") cclust(X, k, method = method, control = control)
         else kcca(X, X[1:k, ], family = kccaFamily(method), control = control)
)[["elapsed"]]
cat(seconds, info(fit, "distsum") / nrow(X), "\n")
