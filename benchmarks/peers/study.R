# Rscript study.R REPLICATES: the seconds that a loop over glm.fit takes for the simulation study.
family <- binomial()
estimates <- function(n) {
  x <- cbind(1, runif(n, 0, 5))
  fit <- suppressWarnings(glm.fit(x, rbinom(n, 1, plogis(x %*% c(-2, 1))), family = family))
  c(fit$coefficients, sqrt(diag(chol2inv(fit$R))))
}
replicates <- as.integer(commandArgs(trailingOnly = TRUE))
cat(system.time(for (n in c(50, 100, 500, 1000)) replicate(replicates, estimates(n)))[["elapsed"]], "\n")
invisible(readLines("stdin"))
