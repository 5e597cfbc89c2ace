# Rscript step.R COHORT.csv: the seconds that 20 repeats of 10-fold take with `step` in a loop, scaled up from 4.
cohort <- read.csv(commandArgs(trailingOnly = TRUE)[1])
set.seed(1)
seconds <- system.time(for (again in 1:4) {
  folds <- integer(nrow(cohort))
  folds[order(cohort$y, runif(nrow(cohort)))] <- rep_len(1:10, nrow(cohort))
  for (fold in 1:10) {
    training <- cohort[folds != fold, ]
    model <- suppressWarnings(step(glm(y ~ ., binomial, training), direction = "backward", trace = 0))
    predict(model, cohort[folds == fold, ])
  }
})[["elapsed"]]
cat(seconds * 5, "\n")
invisible(readLines("stdin"))
