# Rscript lasso.R COHORT.csv: the seconds that cv.glmnet takes to tune and fit the lasso over ten folds.
suppressMessages(library(glmnet))
cohort <- read.csv(commandArgs(trailingOnly = TRUE)[1])
x <- as.matrix(cohort[names(cohort) != "y"])
cat(min(replicate(2, system.time(cv.glmnet(x, cohort$y, family = "binomial"))[["elapsed"]])), "\n")
invisible(readLines("stdin"))
