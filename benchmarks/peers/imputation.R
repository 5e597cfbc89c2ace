# Rscript imputation.R COHORT.csv: the seconds that mice takes to impute 20 times, fit each set and pool the fits.
suppressMessages(library(mice))
set.seed(1)
cohort <- read.csv(commandArgs(trailingOnly = TRUE)[1])
pooled <- function() {
  sets <- complete(mice(cohort, m = 20, printFlag = FALSE), "all")
  summary(pool(lapply(sets, function(set) glm(y ~ ., binomial, set))))
}
cat(system.time(pooled())[["elapsed"]], "\n")
invisible(readLines("stdin"))
