"""What LightGBM and XGBoost call things. Each value is some names, with spaces between."""

from collections.abc import Mapping

# What to write in kigi, and the names that it stands for.
WRITTEN = {
    "n_estimators": "num_iterations num_iteration n_iter nrounds max_iter num_tree num_trees "
    "num_round num_rounds num_boost_round",
    "learning_rate": "eta shrinkage_rate",
    "max_leaf_nodes": "num_leaves num_leaf max_leaves max_leaf",
    "min_samples_leaf": "min_child_samples min_data_in_leaf min_data min_data_per_leaf "
    "min_child_weight min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian min_hessian",
    "l1_regularization": "reg_alpha lambda_l1",
    "l2_regularization": "reg_lambda lambda_l2 lambda",
    "min_split_gain": "min_gain_to_split gamma min_split_loss",
    "subsample": "bagging_fraction bagging sub_row",
    "max_features": "colsample_bytree colsample_bylevel colsample_bynode feature_fraction "
    "feature_fraction_bynode sub_feature sub_feature_bynode",
    "max_bins": "max_bin",
    "monotonic_cst": "monotone_constraints monotone_constraint mc",
    "interaction_cst": "interaction_constraints",
    "categorical_features": "categorical_feature cat_feature categorical_column cat_column "
    "feature_types",
    "n_iter_no_change": "early_stopping_rounds early_stopping_round early_stopping",
    "scoring": "metric metrics metric_types eval_metric feval custom_metric",
    "loss": "objective objective_type application app fobj obj",
    "quantile": "alpha quantile_alpha huber_slope",
    "power": "tweedie_variance_power",
    "ndcg_at": "eval_at ndcg_eval_at",
    "random_state": "seed random_seed bagging_seed bagging_fraction_seed feature_fraction_seed "
    "data_random_seed data_seed extra_seed",
    "n_jobs": "num_threads num_thread nthread nthreads",
    "verbose": "verbosity silent verbose_eval",
    "sampling_method='gradient_based', subsample=0.3": "data_sample_strategy top_rate other_rate",
    "warm_start=True": "init_model xgb_model input_model keep_training_booster",
    "linear_start=True": "linear_tree linear_trees",
    "class_weight='balanced'": "is_unbalance unbalance unbalanced_sets",
    "class_weight={1: weight}": "scale_pos_weight",
    "offset": "init_score base_margin",
    "groups": "group qid",
    "sample_weight": "weight",
    "eval_set=[(X, y), ...]": "valid_sets evals eval_X eval_y eval_sample_weight eval_init_score "
    "sample_weight_eval_set base_margin_eval_set eval_group eval_qid",
    "fit(X, y, callbacks=[...])": "callbacks",
    "eval_scores_": "eval_names valid_names evals_result",
    "predict_raw(X)": "raw_score output_margin",
    "explain(X)": "pred_contrib pred_contribs approx_contribs",
    "explain(X, interactions=True)": "pred_interactions",
    "staged_predict(X)": "start_iteration iteration_range ntree_limit",
}
# Entries of `names.toml` that say why kigi has no such setting.
EXPLAINED = {
    "every_round": "bagging_freq subsample_freq",
    "classes": "num_class num_classes use_label_encoder eval_class_weight",
    "categories": "enable_categorical cat_l2 cat_smooth max_cat_threshold max_cat_to_onehot "
    "min_data_per_group",
    "engine": "tree_method grow_policy force_row_wise force_col_wise deterministic predictor "
    "use_quantized_grad histogram_pool_size enable_bundle is_enable_sparse feature_pre_filter "
    "subsample_for_bin bin_construct_sample_cnt min_data_in_bin tree_learner two_round "
    "validate_parameters validate_features multi_strategy monotone_constraints_method",
    "start": "boost_from_average base_score",
    "blanks": "missing use_missing zero_as_missing",
    "step": "max_delta_step poisson_max_delta_step",
    "columns": "feature_name feature_names",
    "importance": "importance_type",
    "one_score": "first_metric_only maximize",
    "method": "boosting boosting_type boost booster "
    "drop_rate rate_drop skip_drop max_drop extra_trees extra_tree num_parallel_tree",
    "processor": "device device_type gpu_id gpu_device_id gpu_platform_id gpu_use_dp",
    "absent": "path_smooth pos_bagging_fraction neg_bagging_fraction feature_weights sigmoid "
    "feature_contri max_bin_by_feature monotone_penalty linear_lambda reg_sqrt label_gain fair_c "
    "lambdarank_truncation_level early_stopping_min_delta pred_leaf",
}
# An objective's names, with CatBoost's, by the `loss` that does the same.
LOSSES = {
    "squared_error": "regression regression_l2 l2 mean_squared_error mse l2_root rmse "
    "root_mean_squared_error reg:squarederror reg:linear RMSE MultiRMSE",
    "absolute_error": "regression_l1 l1 mean_absolute_error mae reg:absoluteerror MAE",
    "huber": "reg:pseudohubererror",
    "quantile": "reg:quantileerror Quantile MultiQuantile",
    "poisson": "count:poisson Poisson",
    "gamma": "reg:gamma",
    "tweedie": "reg:tweedie Tweedie",
    "log_loss": "binary multiclass softmax cross_entropy xentropy binary:logistic reg:logistic "
    "multi:softprob multi:softmax Logloss MultiClass",
}
RANKING = "lambdarank rank_xendcg xendcg rank:ndcg rank:pairwise rank:map ndcg"
SCORERS = {
    "loss": "poisson gamma gamma_deviance tweedie quantile huber poisson-nloglik gamma-deviance",
    "roc_auc": "auc",
    "roc_auc_ovr": "auc_mu",
    "average_precision": "aucpr",
    "accuracy": "binary_error multi_error error merror",
    "neg_log_loss": "binary_logloss multi_logloss logloss mlogloss log_loss cross_entropy",
    "neg_mean_squared_error": "l2 mse mean_squared_error",
    "neg_root_mean_squared_error": "rmse l2_root root_mean_squared_error",
    "neg_mean_absolute_error": "l1 mae mean_absolute_error",
    "neg_mean_absolute_percentage_error": "mape mean_absolute_percentage_error",
    "neg_root_mean_squared_log_error": "rmsle",
}
# Part of the name of a callback's class or function, and what takes its place.
CALLBACKS = {
    "earlystopping": "n_iter_no_change",
    "record": "eval_scores_",
    "evaluation": "callbacks=[print]",
    "resetparameter": "warm_start",
    "learningrate": "warm_start",
}


# Entries of `names.toml` that follow where the meaning differs.
NOTES = {
    "rows": "min_child_weight min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian "
    "min_hessian",
    "by_node": "colsample_bytree colsample_bylevel feature_fraction sub_feature",
    "l1": "alpha",
    "huber": "huber_slope",
    "total": "init_model xgb_model input_model",
    "in_tuple": "eval_sample_weight sample_weight_eval_set",
    "scorer": "feval custom_metric",
}


def key_of(table: Mapping[str, str], name: object) -> str | None:
    is_text = isinstance(name, str)
    return next((key for key, names in table.items() if is_text and name in names.split()), None)
