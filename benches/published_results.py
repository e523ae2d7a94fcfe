"""The results published in the two papers, which docs/papers.md cites."""

# GA-BEL paper, Table 4: precision, recall and accuracy in percent, then seconds, for SVM, LS-SVM,
# BEL and GA-BEL. Tables 2 and 3 repeat the last two for Breast Cancer and Heart.
GA_BEL = {
    "breast_cancer": [
        (97.2, 95.6, 96.7, 5.33e-2),
        (98.7, 96.9, 97.1, 2.31e-2),
        (97.3, 94.5, 94.9, 8.27e-3),
        (98.5, 95.6, 97.5, 7.63e-3),
    ],
    "iris": [
        (96.3, 94.4, 95.1, 3.01e-2),
        (97.9, 95.3, 96.7, 1.64e-2),
        (97.2, 95.8, 96.6, 2.72e-3),
        (99.6, 97.3, 97.3, 2.93e-3),
    ],
    "banana": [
        (89.5, 87.8, 88.6, 8.37e-1),
        (88.7, 86.3, 87.2, 5.79e-1),
        (91.3, 88.5, 88.7, 3.31e-1),
        (91.7, 89.2, 91.3, 7.75e-2),
    ],
    "svmguide1": [
        (97.9, 95.7, 96.4, 5.83),
        (96.7, 94.3, 95.3, 4.79),
        (96.2, 94.5, 96.5, 2.43),
        (97.3, 95.6, 96.9, 1.81),
    ],
    "heart": [
        (87.3, 85.5, 86.1, 3.71e-2),
        (86.2, 84.8, 85.7, 1.26e-2),
        (86.8, 85.7, 85.5, 5.37e-3),
        (88.7, 87.3, 87.8, 6.93e-3),
    ],
    "wine": [
        (99.3, 97.1, 98.2, 4.01e-2),
        (96.5, 96.4, 97.9, 1.83e-2),
        (98.5, 96.3, 97.4, 2.93e-3),
        (98.6, 96.5, 97.1, 3.51e-3),
    ],
    "satimage": [
        (90.7, 88.5, 91.1, 13.7),
        (91.6, 89.9, 90.6, 9.43),
        (92.5, 90.3, 91.6, 3.81),
        (94.3, 92.6, 93.8, 2.25),
    ],
    "segment": [
        (96.2, 93.7, 94.5, 5.78),
        (96.5, 94.8, 95.1, 1.26),
        (96.2, 94.7, 94.8, 3.81e-1),
        (97.1, 95.7, 96.6, 2.73e-1),
    ],
}
# Tables 2 and 3: the Kruskal-Wallis p-values of BEL against GA-BEL, for the same four measures.
P_VALUES = {
    "breast_cancer": (0.0356, 0.0202, 0.0183, 0.0316),
    "heart": (0.0377, 0.0313, 0.0258, 0.0329),
}

# BELC paper, Tables 3 to 6: the best and the mean accuracy of ten runs, as percentages.
BELC_METHODS = ["BELC", "BELPR", "MLP", "KNN", "naive Bayes"]
BELC = {
    "iris": [(97, 85), (78, 70), (97, 91), (100, 95), (97, 2)],
    "glass": [(84, 75), (71, 68), (76, 76), (84, 82), (96, 86)],
    "sonar": [(86, 73), (74, 70), (85, 79), (86, 75), (79, 74)],
    "pima": [(79, 74), (82, 75), (81, 79), (78, 72), (78, 72)],
}
