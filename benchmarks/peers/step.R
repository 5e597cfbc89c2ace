# Rscript step.R COHORT.csv REPEATS TIMED: the seconds that repeated 10-fold takes with `step` in a loop.
# The first TIMED repeats are run, and their time is scaled up.
arguments <- commandArgs(trailingOnly = TRUE)
cohort <- read.csv(arguments[1], stringsAsFactors = TRUE)
repeats <- as.integer(arguments[2])
timed <- as.integer(arguments[3])
set.seed(1)
seconds <- system.time(for (again in seq_len(timed)) {
  folds <- integer(nrow(cohort))
  folds[order(cohort$y, runif(nrow(cohort)))] <- rep_len(1:10, nrow(cohort))
  for (fold in 1:10) {
    training <- cohort[folds != fold, ]
    model <- suppressWarnings(step(glm(y ~ ., binomial, training), direction = "backward", trace = 0))
    predict(model, cohort[folds == fold, ])
  }
})[["elapsed"]]
cat(seconds * repeats / timed, "\n")
invisible(readLines("stdin"))
