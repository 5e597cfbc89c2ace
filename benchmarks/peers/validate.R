# Rscript validate.R COHORT.csv REPLICATES: the seconds that rms takes to validate a fitted model.
suppressMessages(library(rms))
arguments <- commandArgs(trailingOnly = TRUE)
fit <- lrm(y ~ ., read.csv(arguments[1]), x = TRUE, y = TRUE)
cat(system.time(validate(fit, B = as.integer(arguments[2])))[["elapsed"]], "\n")
invisible(readLines("stdin"))
