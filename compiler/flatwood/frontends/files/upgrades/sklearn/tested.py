"""Which classes are read from which releases."""

# The first release of each class that the tests hold a file of. They have one of every later release too.
TESTED = {
    name: first
    for first, names in {
        (0, 24): """AdaBoostClassifier AdaBoostRegressor BaggingClassifier BaggingRegressor BayesianRidge
        BernoulliNB Binarizer CalibratedClassifierCV ColumnTransformer ComplementNB CountVectorizer
        DecisionTreeClassifier DecisionTreeRegressor DummyClassifier DummyRegressor ElasticNet ElasticNetCV
        ExtraTreeClassifier ExtraTreeRegressor ExtraTreesClassifier ExtraTreesRegressor FeatureUnion
        FunctionTransformer GammaRegressor GaussianNB GradientBoostingClassifier GradientBoostingRegressor
        GridSearchCV HashingVectorizer HistGradientBoostingClassifier HistGradientBoostingRegressor
        HuberRegressor IsolationForest IsotonicRegression LabelBinarizer LabelEncoder Lasso LassoCV
        LinearDiscriminantAnalysis LinearRegression LinearSVC LinearSVR LogisticRegression
        LogisticRegressionCV MLPClassifier MLPRegressor MaxAbsScaler MinMaxScaler MissingIndicator
        MultiOutputRegressor MultinomialNB Normalizer OneHotEncoder OneVsRestClassifier OrdinalEncoder PCA
        Perceptron Pipeline PoissonRegressor PolynomialFeatures PowerTransformer QuantileTransformer RFE
        RandomForestClassifier RandomForestRegressor RandomizedSearchCV Ridge RidgeCV RidgeClassifier
        RobustScaler SGDClassifier SGDRegressor SelectFromModel SelectKBest SelectPercentile SimpleImputer
        StackingClassifier StackingRegressor StandardScaler TfidfTransformer TfidfVectorizer
        TransformedTargetRegressor TruncatedSVD TweedieRegressor VarianceThreshold VotingClassifier
        VotingRegressor _BinMapper _SigmoidCalibration KMeans MultiOutputClassifier
        OneVsOneClassifier PassiveAggressiveClassifier RFECV RidgeClassifierCV SVC SVR
        QuadraticDiscriminantAnalysis RANSACRegressor ARDRegression CategoricalNB ClassifierChain
        DictVectorizer FactorAnalysis FastICA GaussianRandomProjection GenericUnivariateSelect IncrementalPCA
        IterativeImputer KNNImputer KernelCenterer KernelPCA Lars LassoLars MiniBatchKMeans
        MultiTaskElasticNet MultiTaskLasso NuSVC Nystroem OrthogonalMatchingPursuit RBFSampler
        RegressorChain SelectFdr SelectFpr SelectFwe SequentialFeatureSelector SparseRandomProjection
        TheilSenRegressor""",
        (1, 0): "HalvingGridSearchCV QuantileRegressor SplineTransformer",
        (1, 1): "KBinsDiscretizer",
        (1, 3): "TargetEncoder",
        (1, 5): "FixedThresholdClassifier PLSRegression TunedThresholdClassifierCV",
        (1, 6): "FrozenEstimator",
    }.items()
    for name in names.split()
}
# Other libraries' classes that are read as their base in scikit-learn is.
SAME_FIELDS = {"imblearn.pipeline.Pipeline"}
